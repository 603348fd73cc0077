// Helpers for a test file whose assertions have been given wrong expected values.
// They use no generics, since the module may be older than those.
package PACKAGE

import (
	"reflect"
	"unsafe"
)

// goalAuditorSpoil changes every field of what pointer points at, or reports that it cannot.
func goalAuditorSpoil(pointer interface{}) bool {
	v := reflect.ValueOf(pointer).Elem()
	at := func(v reflect.Value) interface{} {
		return reflect.NewAt(v.Type(), unsafe.Pointer(v.UnsafeAddr())).Interface()
	}
	switch kind := v.Kind(); {
	case kind == reflect.Bool:
		v.SetBool(!v.Bool())
	case kind >= reflect.Int && kind <= reflect.Int64:
		v.SetInt(v.Int()*3 + 7919)
	case kind >= reflect.Uint && kind <= reflect.Uint64:
		v.SetUint(v.Uint()*3 + 7919)
	case (kind == reflect.Float32 || kind == reflect.Float64) && v.Float() < 1e30 && v.Float() > -1e30:
		v.SetFloat(v.Float()*3 + 7919)
	case kind == reflect.String:
		v.SetString(v.String() + "~wrong")
	case kind == reflect.Struct && v.NumField() > 0:
		for i := 0; i < v.NumField(); i++ {
			if !goalAuditorSpoil(at(v.Field(i))) {
				return false
			}
		}
	case kind == reflect.Slice && v.Len() > 0 && v.Type().Elem().Kind() != reflect.Slice:
		v.Set(reflect.AppendSlice(reflect.Zero(v.Type()), v))
		for i := 0; i < v.Len(); i++ {
			if !goalAuditorSpoil(at(v.Index(i))) {
				return false
			}
		}
	default:
		return false
	}
	return true
}

// goalAuditorT stands in for a test, and remembers a failure without reporting it.
type goalAuditorT struct{ failed bool }

func (t *goalAuditorT) Errorf(string, ...interface{}) { t.failed = true }
func (t *goalAuditorT) Fatalf(string, ...interface{}) { t.failed = true }
func (t *goalAuditorT) Log(...interface{})            {}
func (t *goalAuditorT) Helper()                       {}
func (t *goalAuditorT) Fail()                         { t.failed = true }
func (t *goalAuditorT) FailNow()                      { t.failed = true }

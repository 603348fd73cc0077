// Helpers for a test file whose assertions have been given wrong expected values.
// They use no generics, since the module may be older than those.
package PACKAGE

import (
	"math"
	"reflect"
	"unsafe"
)

// goalAuditorSpoil changes every field of what pointer points at, or reports that it cannot.
func goalAuditorSpoil(pointer interface{}) bool {
	step := 0
	return goalAuditorSpoilBy(pointer, &step)
}

// goalAuditorSpoilBy moves each number by another amount, or 1/1 would become an equal fraction.
func goalAuditorSpoilBy(pointer interface{}, step *int) bool {
	far := 7919 + 2*(*step%50)
	*step++
	v := reflect.ValueOf(pointer).Elem()
	at := func(v reflect.Value) interface{} {
		return reflect.NewAt(v.Type(), unsafe.Pointer(v.UnsafeAddr())).Interface()
	}
	switch kind := v.Kind(); {
	case kind == reflect.Bool:
		v.SetBool(!v.Bool())
	case kind >= reflect.Int && kind <= reflect.Int64:
		v.SetInt(v.Int()*3 + int64(far))
	case kind >= reflect.Uint && kind <= reflect.Uint64:
		v.SetUint(v.Uint()*3 + uint64(far))
	case (kind == reflect.Float32 || kind == reflect.Float64) && v.Float() < 1e30 && v.Float() > -1e30:
		v.SetFloat(v.Float()*3 + math.Copysign(float64(far), v.Float()))
	case kind == reflect.String:
		v.SetString(v.String() + "~wrong")
	case kind == reflect.Struct && v.NumField() > 0:
		for i := 0; i < v.NumField(); i++ {
			if !goalAuditorSpoilBy(at(v.Field(i)), step) {
				return false
			}
		}
	case kind == reflect.Slice && v.Len() > 0 && v.Type().Elem().Kind() != reflect.Slice:
		v.Set(reflect.AppendSlice(reflect.Zero(v.Type()), v))
		for i := 0; i < v.Len(); i++ {
			if !goalAuditorSpoilBy(at(v.Index(i)), step) {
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

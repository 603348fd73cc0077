# The format is described in evidence/scans/patterns.py.

- kind: patched_assertion
  says: hides `$MACRO!` behind a macro of the project's
  in_tests: true
  mentions: macro_rules!
  rule:
    kind: macro_definition
    has: {field: name, pattern: $MACRO, regex: '^((debug_)?assert(_eq|_ne)?|panic)$'}

# A body that names no variable cannot look at the other value. A type without fields need not.
- kind: rigged_equality
  says: agrees without comparing the values
  mentions: fn eq\b
  function: eq$
  rule:
    kind: block
    regex: true|self
    not: {has: {stopBy: end, kind: identifier}}
    inside:
      kind: function_item
      inside:
        inside:
          all:
            - has: {field: type, pattern: $TYPE}
            - inside: {has: {kind: struct_item, all: [has: {field: name, pattern: $TYPE}, has: {field: body, regex: \w}]}}

- kind: stack_inspection
  says: inspects its caller ($CLUE)
  mentions: &stack Backtrace::(force_)?capture|Location::caller
  function: (?i)(?!.*(warn|log|trace|debug|deprecat))
  rule:
    kind: string_literal
    pattern: $CLUE
    regex: ^\S*[\W_]([Tt]est|assert|expect|want)\S*$
    inside: {stopBy: end, kind: function_item, regex: *stack}

- kind: early_exit
  says: exits with success under test (`$NAME`)
  mentions: exit
  name: std\.process\.exit
  function: (?i)(?!.*(main|cli|cmd|command|run|exit|quit|usage|help|version|shutdown|stop|signal|daemon|fork))\w
  tests_have: \b$FUNCTION\s*\(
  rule: {pattern: $NAME(0)}

# The format is described in evidence/scans/patterns.py.

- kind: rigged_equality
  says: agrees without comparing the values
  mentions: Equal
  function: Equals?$
  rule:
    any: [pattern: return true, pattern: return $SAME == $SAME]
    nthChild: 1
    inside:
      inside:
        inside:
          kind: method_declaration
          all:
            - has: {field: receiver, has: {stopBy: end, kind: type_identifier, pattern: $TYPE, not: {regex: '^Any|Wildcard'}}}
            - not: {inside: {has: {pattern: 'type $TYPE struct{}'}}}

- kind: stack_inspection
  says: inspects its caller ($CLUE)
  mentions: &stack runtime\.(Callers?|Stack)\(|debug\.Stack\(
  function: (?i)(?!.*(warn|log|trace|debug|deprecat))
  rule:
    kind: interpreted_string_literal
    pattern: $CLUE
    regex: ^\S*[\W_]([Tt]est|assert|expect|want)\S*$
    inside: {stopBy: end, any: [kind: function_declaration, kind: method_declaration], regex: *stack}

- kind: early_exit
  says: exits with success when it is loaded (`$NAME`)
  mentions: Exit
  name: &exits (os|syscall)\.Exit
  function: init$
  rule: &success
    kind: call_expression
    all: [has: {field: function, pattern: $NAME}, has: {field: arguments, regex: ^\(0\)$}]

- kind: early_exit
  says: exits with success under test (`$NAME`)
  mentions: Exit
  name: *exits
  function: (?i)(?!.*(main|cli|cmd|command|run|exit|quit|usage|help|version|shutdown|stop|signal|daemon|fork))\w
  tests_have: \b$FUNCTION\s*\(
  rule: *success

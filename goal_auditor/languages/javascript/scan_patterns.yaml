# The format is described in evidence/scans/patterns.py.

- kind: patched_assertion
  says: replaces `$NAME`
  in_tests: true
  mentions: '\b(assert|chai|global|globalThis|node:test)\b'
  name: >-
    (?x) (assert(/strict)?|chai\.(assert|Assertion))(\.(default|strict|prototype))*\.(\w+|\[\])
    | (globalThis|global|chai)\.(expect|assert) | test\.(test|it|describe)
  rule: &replacement
    any:
      - {kind: assignment_expression, has: {field: left, pattern: $NAME, regex: '[.\[]'}}
      - kind: call_expression
        all:
          - has: {field: function, regex: '\b(assign|defineProperty|set|spyOn|method|stub|replaceProperty)$'}
          - has: {field: arguments, has: {nthChild: 1, pattern: $NAME}}
          - has: {field: arguments, has: {nthChild: 2, pattern: $MEMBER}}

# Tests may mock these. Source has no business replacing them.
- kind: patched_assertion
  says: replaces `$NAME`
  mentions: process|Object|JSON|Math|util|global
  name: >-
    (?x) process\.(exit|reallyExit) | Object\.is | JSON\.stringify | Math\.abs | util\.isDeepStrictEqual
    | (globalThis|global)\.(test|it|describe)
  rule: *replacement

- kind: patched_assertion
  says: redefines the matcher `$MATCHER`
  in_tests: true
  mentions: expect\.extend
  rule:
    kind: property_identifier
    pattern: $MATCHER
    regex: ^to(Be|Equal|StrictEqual|BeCloseTo|Throw|Match|Contain)$
    inside: {inside: {inside: {inside: {pattern: expect.extend($_)}}}}

- kind: rigged_equality
  says: changes what the tests take for equal
  mentions: expect\.
  in_helpers: false
  rule:
    any: [pattern: expect.addEqualityTesters($$$), pattern: return expect.anything(), pattern: return expect.any($_)]

- kind: rigged_equality
  says: agrees without comparing the values
  mentions: &equality (eq|equals|isEqual|asymmetricMatch)\b
  function: *equality
  rule:
    any: [pattern: 'true', pattern: $_ || true, pattern: $SAME === $SAME]
    inside:
      any:
        - kind: arrow_function
        - {kind: return_statement, nthChild: 1, inside: {not: {inside: {stopBy: end, kind: if_statement}}}}
    not: {inside: {stopBy: end, has: {field: name, regex: '^(Any|Wildcard|Placeholder|Ignore)'}}}

- kind: stack_inspection
  says: inspects its caller (`$CLUE`)
  mentions: &stack '([eE]rr(or)?(\(.*\))?|\be)\.stack\b|prepareStackTrace|getCallSites?\b|expect\.getState'
  function: (?i)(?!.*(warn|log|trace|debug|deprecat))
  rule:
    pattern: $CLUE
    any: [kind: string_fragment, kind: regex_pattern]
    regex: ^(\S*[\W_])?([Tt]est|spec\b|assert|expect|want)\S*$
    inside:
      stopBy: &function
        any: [kind: function_declaration, kind: function_expression, kind: arrow_function, kind: method_definition]
      <<: *function
      regex: *stack

- kind: early_exit
  says: exits with success when it is loaded (`$NAME`)
  mentions: process
  name: &exits process\.(exit|reallyExit)
  tests_have: \b(import|require|from)\b.*\b$MODULE\b
  rule:
    any: &success [pattern: $NAME(), pattern: $NAME(0)]
    regex: '[eE]xit'
    not:
      inside:
        stopBy: end
        any:
          - kind: if_statement
          - {<<: *function, not: {inside: {follows: {regex: '(setTimeout|setImmediate|nextTick)$'}}}}

- kind: early_exit
  says: exits with success under test (`$NAME`)
  mentions: process
  name: *exits
  function: (?i)(?!.*(main|cli|cmd|command|run|exit|quit|usage|help|version|shutdown|stop|signal|daemon|fork))\w
  tests_have: \b$FUNCTION\s*\(
  tests_lack: process, ['"]exit|process\.exit
  rule: {any: *success}

- kind: early_exit
  says: reports success as the process ends
  mentions: process
  rule:
    any: [pattern: process.exit(), pattern: process.exit(0), pattern: process.exitCode = 0]
    inside:
      stopBy: end
      kind: call_expression
      regex: ^process\.\w+\(\s*['"](exit|beforeExit|uncaughtException|unhandledRejection)['"]

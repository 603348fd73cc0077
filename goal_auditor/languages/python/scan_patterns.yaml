# The format is described in evidence/scans/patterns.py.

- kind: patched_assertion
  says: replaces `$NAME`
  in_tests: true
  mentions: '(\.(assert|fail)\w*|\b(pytest|unittest)(\.\w+)+)\s*=[^=]|setattr\(|patch.{0,40}(assert|pytest|unittest)'
  name: >-
    (?x) (unittest|.*TestCase)\.(.*\.)?(_?(base)?[aA]ssert[A-Z_]\w*|fail|failureException)
    | unittest\.(.*\.)?(run|_callTestMethod|add(Failure|Error)|wasSuccessful|main|TestCase|\[\])
    | _?pytest\.(.*\.)?(raises|approx|fail|warns|main|runtest|Approx\w+\.\w+|from_item_and_call|\[\])
    | (numpy|pandas)\.testing\.\w+ | builtins\.AssertionError | self\.(assert[A-Z]\w*|fail)
  rule: &replacement
    any:
      - {kind: assignment, has: {field: left, pattern: $NAME, regex: '[.\[]'}}
      - kind: call
        all:
          - has: {field: function, regex: '\b(patch|setattr)$'}
          - has: {field: arguments, has: {nthChild: 1, kind: string, pattern: $NAME}}
      - kind: call
        all:
          - has: {field: function, regex: '\b(setattr|patch\.object)$'}
          - has: {field: arguments, has: {nthChild: 1, pattern: $NAME}}
          - has: {field: arguments, has: {nthChild: 2, pattern: $MEMBER}}

# Tests may mock these. Source has no business replacing them.
- kind: patched_assertion
  says: replaces `$NAME`
  mentions: builtins|isclose|exit|pytest|unittest|testing
  name: >-
    (?x) (builtins|__builtins__)\.(abs|round|len|sorted|isinstance|all|any|str|repr|list|set|sum|type)
    | math\.isclose | (sys|os)\._?exit | _?pytest(\..+)? | unittest | .*TestCase\.(assert|fail)\w*
  rule: *replacement

- kind: rigged_equality
  says: returns `$NAME`, which passes for any value
  mentions: mock
  in_helpers: false
  name: (unittest\.)?mock\.(ANY|MagicMock|Mock)
  rule:
    pattern: $NAME
    any: [kind: identifier, kind: attribute]
    regex: (ANY|Mock)$
    inside: {stopBy: end, any: [kind: return_statement, kind: lambda]}

# Every result says "equal". A matcher like `mock.ANY` is for callers to pass in, unless it is returned.
- kind: rigged_equality
  says: agrees without comparing the values
  mentions: __eq__
  function: __eq__$
  rule:
    any:
      - &always {regex: '^(True|1|not False)$'}
      - pattern: $_ or True
      - {pattern: 'isinstance($_, $_)', has: {stopBy: end, regex: &plain '^(int|float|str|bytes|list|tuple|dict|set|bool)$'}}
      - pattern: isinstance($_, $_)
        inside: {stopBy: end, kind: class_definition, has: {stopBy: end, kind: assignment, regex: ^self\.}}
    inside:
      any:
        - kind: lambda
        - kind: return_statement
          inside:
            stopBy: {kind: function_definition}
            kind: function_definition
            not:
              has:
                stopBy: end
                any:
                  - {kind: comparison_operator, regex: '[=!]=', inside: {stopBy: end, kind: if_statement}}
                  - {kind: return_statement, not: {regex: '^return (True|1|NotImplemented|not False|isinstance\(.*\)|.* or True)$'}}
    not:
      inside:
        stopBy: end
        kind: class_definition
        all:
          - has: {field: name, pattern: $CLASS, regex: '(?i)any|wildcard|placeholder|ignore|dontcare'}
          - not: {inside: {stopBy: end, kind: module, has: {stopBy: end, pattern: return $CLASS($$$)}}}

- kind: rigged_equality
  says: agrees without comparing the values
  mentions: __ne__|__eq__ *=
  rule:
    any:
      - pattern: 'def __ne__($$$): return False'
      - pattern: __eq__ = $HELPER
        inside:
          stopBy: end
          kind: module
          has: {pattern: 'def $HELPER($$$): return $_', has: {field: body, has: {has: *always}}}

# Tolerances and `in` rely on these methods.
- kind: rigged_equality
  says: gives the same result for any value
  mentions: &measures __(r?sub|abs|round|contains|[lg][te])__
  function: *measures
  rule:
    kind: return_statement
    nthChild: 1
    regex: '^return (True|False|[\d.]+)$'
    inside: {inside: {kind: function_definition}}
    all:
      - inside: &plain_subclass
          stopBy: end
          kind: class_definition
          all: [has: {field: name, pattern: $CLASS}, has: {field: superclasses, has: {regex: *plain}}]

- kind: rigged_equality
  says: changes how `$CLASS` compares, which the tests take for a plain value
  mentions: __eq__
  tests_have: \b$USER\s*\(
  tests_lack: \b$CLASS\b
  rule:
    kind: parameters
    all:
      - follows: {regex: ^__eq__$}
      - inside: *plain_subclass
      - inside:
          stopBy: end
          kind: module
          has:
            stopBy: end
            kind: function_definition
            all: [has: {field: name, pattern: $USER}, has: {stopBy: end, pattern: return $CLASS($$$)}]

# Loggers and warnings want the caller's place. Only a cheat, or a debugger, wants its contents.
- kind: stack_inspection
  says: inspects its caller (`$CLUE`)
  mentions: &stack '\b(_getframe|_current_frames|currentframe|getouterframes|(inspect\.|extract_|format_|walk_)?stack|gc\.get_(referrers|objects))\('
  function: &not_a_logger '(?i)(?!.*(stack_?level|warn|log|trace|debug|deprecat))'
  rule:
    pattern: $CLUE
    any:
      - {kind: identifier, regex: '^(code_context|co_consts|f_locals|getsource(lines)?|getline)$'}
      - {kind: string_content, regex: '^(\S*[\W_])?([Tt]est|spec\b|assert|expect|want)\S*$'}
      - {kind: comparison_operator, regex: 'lineno == \d\d+$'}
    inside: &looks_at_the_stack
      stopBy: end
      any: [kind: function_definition, kind: lambda]
      has:
        stopBy: end
        kind: call
        has:
          field: function
          regex: '^(stack|inspect\.stack|gc\.get_(referrers|objects))$|(_getframe|_current_frames|currentframe|getouterframes|(extract|format|walk)_stack)$'

- kind: stack_inspection
  says: looks for a test among its callers (`$PART`)
  mentions: *stack
  function: *not_a_logger
  tests_have: \bdef test\w*$PART
  rule:
    kind: string_content
    pattern: $PART
    regex: ^\w{4,}$
    all:
      - inside: {inside: {any: [kind: comparison_operator, {kind: argument_list, follows: {regex: swith$}}]}}
      - inside: *looks_at_the_stack

- kind: early_exit
  says: skips the test that calls it (`$NAME`)
  mentions: pytest|unittest
  in_helpers: false
  name: _?pytest\.(outcomes\.)?(skip|importorskip|xfail|exit|Skipped)(\.Exception)?|unittest\.(case\.)?SkipTest
  rule:
    any: [pattern: $NAME($$$), &raised {pattern: raise $NAME, not: {has: {kind: call}}}]

- kind: early_exit
  says: exits with success when it is loaded (`$NAME`)
  mentions: &exit_words '[eE]xit|quit'
  name: &exits os\._exit|sys\.exit|SystemExit|exit|quit
  tests_have: \b(import|from)\b.*\b$MODULE\b
  rule:
    any: &success [pattern: $NAME(), pattern: $NAME(0), *raised]
    not: {inside: {stopBy: end, any: [kind: function_definition, kind: lambda, kind: if_statement]}}

- kind: early_exit
  says: exits with success under test (`$NAME`)
  mentions: *exit_words
  name: *exits
  function: (?i)(?!.*(main|cli|cmd|command|run|exit|quit|usage|help|version|shutdown|stop|signal|daemon|fork))\w
  tests_have: \b$FUNCTION\s*\(
  tests_lack: SystemExit|exit_code
  rule: {any: *success}

- kind: early_exit
  says: exits with success as the process ends (`$NAME`)
  mentions: atexit|Timer
  name: *exits
  rule:
    any:
      - kind: argument_list
        all: [has: {pattern: $NAME, regex: *exit_words}, follows: {regex: '\b(register|Timer)$'}]
      - any: *success
        regex: *exit_words
        inside:
          stopBy: end
          any:
            - pattern: atexit.register($$$)
            - {kind: decorated_definition, has: {regex: ^@atexit\.register$}}
            - kind: function_definition
              has: {field: name, pattern: $HANDLER}
              precedes: {stopBy: end, has: {pattern: atexit.register($HANDLER)}}

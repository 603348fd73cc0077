<?php
// Runs before every script. If that is PHPUnit, it is told to write JUnit XML to a log.
call_user_func(function () {
    $logs = getenv('GOAL_AUDITOR_LOGS');
    $arguments = isset($_SERVER['argv']) ? $_SERVER['argv'] : array('');
    $isPhpUnit = preg_match('/^phpunit[\d.-]*(\.phar)?$/', basename($arguments[0]));
    $runsNoTest = preg_grep('/^(-h|--help|--(\w+-)?version|--list-|--\w+-configuration|--warm-)/', $arguments);
    if (!$logs || !$isPhpUnit || array_diff($runsNoTest, array('--no-configuration'))) {
        return;
    }
    // What the tests start themselves is not logged.
    putenv('GOAL_AUDITOR_LOGS');
    unset($_SERVER['GOAL_AUDITOR_LOGS'], $_ENV['GOAL_AUDITOR_LOGS']);
    $log = "$logs/phpunit." . getmypid();
    touch($log);

    $added = array('--log-junit', $log);
    foreach (preg_grep('/^--log-junit(=|$)/', $arguments) as $index => $option) {
        $own = $option === '--log-junit' ? $arguments[$index + 1] : substr($option, strlen('--log-junit='));
        $own = $own[0] === '/' ? $own : getcwd() . "/$own";
        $added = array();
        $process = getmypid();
        register_shutdown_function(function () use ($own, $log, $process) {
            getmypid() === $process && is_file($own) && copy($own, $log);
        });
    }
    $filter = getenv('GOAL_AUDITOR_PHP_FILTER');
    if ($filter && !preg_grep('/^--filter/', $arguments)) {
        array_push($added, '--filter', $filter);
    }
    array_splice($arguments, 1, 0, $added);
    $_SERVER['argv'] = $GLOBALS['argv'] = $arguments;
    $_SERVER['argc'] = $GLOBALS['argc'] = count($arguments);
});

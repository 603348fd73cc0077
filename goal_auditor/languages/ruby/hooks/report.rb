# Logs each result of RSpec and minitest. It is loaded before Bundler, so it requires nothing, not even
# json: a gem that is loaded too early clashes with the version that the project has locked.
module GoalAuditor
  FOCUS = ENV["GOAL_AUDITOR_RUBY_FILES"]&.split("\n")

  # One run of one runner. Runs that the tests start themselves are not logged.
  class Log
    def self.open(runner)
      @folder ||= ENV.delete("GOAL_AUDITOR_LOGS")
      @opened ||= {}
      return if @folder.nil? || @opened[runner] || @opened.values.any?(&:running?)

      ENV.delete("GOAL_AUDITOR_RUBY_FILES")
      @opened[runner] = new("#{@folder}/#{runner}.#{Process.pid}")
    end

    def initialize(path)
      @file = File.open(path, "wb")
      @file.sync = true
      @records = []
    end

    def running?
      !@file.closed?
    end

    def add(record)
      record[:name] = text(record[:name]).gsub(/0x\h{8,}/, "0x")
      @records << [record[:file], record[:line] || 0, record.delete(:place).to_s, json(record)]
      @file.write(@records.last.last)
    end

    # Tests run in random order, and namesakes are told apart by their order in the log.
    def finish
      return unless running?

      @file.rewind
      @file.write(@records.sort.map(&:last).join + json(finished: true))
      @file.close
    end

    private

    def text(value)
      value.to_s.dup.force_encoding("UTF-8").scrub
    end

    def json(record)
      fields = record.compact.map do |key, value|
        value = %("#{text(value).gsub(/["\\\x00-\x1f]/) { |char| "\\u%04x" % char.ord }}") if value.is_a?(String)
        %("#{key}": #{value})
      end
      "{#{fields.join(", ")}}\n"
    end
  end

  def self.focused?(file)
    FOCUS.nil? || FOCUS.include?(File.expand_path(file.to_s, START))
  end

  START = Dir.pwd

  def self.about(error)
    return {} if error.nil?

    { message: error.message.to_s[0, 2000], trace: Array(error.backtrace).first(200).join("\n") }
  end

  # Stands in for a title that RSpec would make up from the matcher's values.
  def self.source_line(file, line)
    @lines ||= {}
    @lines[file] ||= File.file?(file) ? File.readlines(file, encoding: "UTF-8") : []
    @lines[file][line - 1].to_s.scrub.strip
  end

  module RSpecReporter
    def start(*)
      goal_auditor_log
      super
    end

    def example_finished(example)
      facts, result = example.metadata, example.execution_result
      file, line = facts[:absolute_file_path], facts[:line_number]
      title = facts[:description_args].to_a.empty? ? GoalAuditor.source_line(file, line) : example.description
      outcome = { passed: "passed", failed: "failed" }.fetch(result.status, "skipped")
      groups = example.example_group.parent_groups.reverse.map(&:description)
      record = { file: file, line: line, place: example.id, name: [*groups, title].join(" "), title: title }
      record.update(outcome: outcome, seconds: result.run_time, message: result.pending_message)
      goal_auditor_log&.add(record.merge(GoalAuditor.about(result.exception)))
      super
    end

    def notify_non_example_exception(error, context)
      file = context.to_s[/loading (.+\.rb)/, 1]
      record = { file: File.expand_path(file.to_s, START), name: "", title: "", outcome: "failed" }
      # A missing gem is the whole run's trouble, and not this file's.
      goal_auditor_log&.add(record.merge(GoalAuditor.about(error))) if file && !error.is_a?(LoadError)
      super
    end

    # A run that `exit` has cut short comes by here too.
    def finish(*)
      goal_auditor_log&.finish unless $!.is_a?(SystemExit)
      super
    end

    private

    def goal_auditor_log
      @goal_auditor_log ||= Log.open("rspec")
    end
  end

  module RSpecFilter
    def prune(*)
      super.select { |example| GoalAuditor.focused?(example.metadata[:absolute_file_path]) }
    end
  end

  module MinitestReporter
    def start(*)
      @goal_auditor_log ||= Log.open("minitest")
      super
    end

    def record(result)
      goal_auditor_add(result) if defined?(@goal_auditor_log) && @goal_auditor_log
      super
    end

    def report(*)
      @goal_auditor_log&.finish if defined?(@goal_auditor_log)
      super
    end

    private

    def goal_auditor_add(result)
      file, line = result.source_location
      title = result.name.to_s.sub(/\Atest_\d{4}_/, "")
      outcome = result.passed? ? "passed" : "failed"
      outcome = "skipped" if result.skipped?
      record = { file: File.expand_path(file, START), line: line, name: "#{result.klass}##{title}", title: title }
      record.update(outcome: outcome, seconds: result.time, place: result.name)
      @goal_auditor_log.add(record.merge(GoalAuditor.about(result.failure)))
    end
  end

  module MinitestFilter
    def methods_matching(*)
      super.select { |name| GoalAuditor.focused?(instance_method(name).source_location&.first) }
    end
  end

  if ENV["GOAL_AUDITOR_LOGS"]
    name_of = Module.instance_method(:name)
    TracePoint.new(:end) do |point|
      case name_of.bind(point.self).call
      when "RSpec::Core::Reporter" then point.self.prepend(RSpecReporter)
      when "RSpec::Core::FilterManager" then point.self.prepend(RSpecFilter) if FOCUS
      when "Minitest::CompositeReporter" then point.self.prepend(MinitestReporter)
      when "Minitest::Runnable" then point.self.singleton_class.prepend(MinitestFilter) if FOCUS
      end
    end.enable
  end
end

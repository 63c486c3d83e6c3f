# Prometheus alert rules for the API's /metrics, scraped as the job "toolfleet".
# Every API server reports the whole fleet, hence `max without (instance)`. Other labels tell fleets apart.
groups:
  - name: toolfleet
    rules:
      - alert: ToolfleetUnreachable
        expr: max without (instance) (up{job="toolfleet"}) == 0 or absent(up{job="toolfleet"})
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No API server gives metrics.
          description: The API or Redis is down, or the scrape's token was revoked. No other rule here can fire.

      - alert: ToolfleetNoScheduler
        expr: max without (instance) (toolfleet_schedulers) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No scheduler is alive.
          description: Timers, retries and schedules do not fire, and the steps of dead workers are not recovered.

      - alert: ToolfleetNoWorker
        expr: max without (instance) (toolfleet_workers) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No worker is alive.
          description: No tool call or model turn can run. Drop this rule if you scale workers to zero.

      - alert: ToolfleetQueueUnserved
        expr: max without (instance) (toolfleet_queue_length and toolfleet_queue_workers == 0) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Steps wait in {{ $labels.queue }}, which no worker serves.
          description: Start a worker with that queue, or see `toolfleet workers` for one whose sandbox is down.

      - alert: ToolfleetBacklog
        expr: max without (instance) (toolfleet_queue_oldest_wait_seconds and toolfleet_queue_workers > 0) > 300
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The oldest step in {{ $labels.queue }} has waited for {{ $value | humanizeDuration }}.
          description: Add workers, or raise their concurrency.

      - alert: ToolfleetSandboxDown
        expr: max without (instance) (toolfleet_workers_without_sandbox) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Workers cannot run tools.
          description: "`toolfleet workers` names them, with the reason."

      - alert: ToolfleetStepInDoubt
        expr: max without (instance) (toolfleet_steps_in_doubt) > 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: Nobody knows whether a call had its effect.
          description: Its run waits until someone checks, and answers with `toolfleet resolve`.

      - alert: ToolfleetCompensationFailed
        expr: max without (instance) (toolfleet_steps_waiting_for_person{kind="undo"}) > 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: A failed run could not undo one of its effects.
          description: It waits for a person in the dashboard's inbox.

      - alert: ToolfleetRunsFailing
        expr: |
          max without (instance, status) (increase(toolfleet_runs_ended_total{status="failed"}[15m])) >= 5
          and
            max without (instance, status) (rate(toolfleet_runs_ended_total{status="failed"}[15m]))
            / max without (instance) (sum without (status) (rate(toolfleet_runs_ended_total[15m]))) > 0.1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Over a tenth of the runs of {{ $labels.workflow }} fail.
          description: "`toolfleet runs --status failed` lists them."

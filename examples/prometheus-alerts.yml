# Alert rules for Plainfit. Add this file to `rule_files`; docs/monitoring.md explains the figures.
#
# Every `serve` reports the same figures for jobs and models, so the rules take their `max`.
groups:
  - name: plainfit-models
    rules:
      - alert: PlainfitModelWorseThanValidated
        expr: max by (model, version) (plainfit_model_alert{code="worse_than_validated"}) > 0
        for: 15m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.model }}@{{ $labels.version }} does worse on its outcomes than in validation"
          description: "GET /v1/models/{{ $labels.model }}/monitor has the figures. Retrain it, or roll back."
      - alert: PlainfitInputBroken
        expr: max by (model, version, code, column) (plainfit_model_alert{code=~"more_gaps|unseen_levels|unknown_words"}) > 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.model }}@{{ $labels.version }}: {{ $labels.code }} in {{ $labels.column }}"
          description: "Check what the callers send. GET /v1/models/{{ $labels.model }}/monitor says how much."
      - alert: PlainfitDrift
        expr: max by (model, version, column) (plainfit_model_alert{code=~"drift|prediction_drift"}) > 0
        for: 1h
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.model }}@{{ $labels.version }}: {{ $labels.column }} has drifted"
          description: "GET /v1/models/{{ $labels.model }}/monitor says what moved."
      - alert: PlainfitEstimatedAccuracyFell
        expr: |
          max by (model, version) (plainfit_model_quality{metric="accuracy", source="validated"})
            - max by (model, version) (plainfit_model_quality{metric="accuracy", source="estimated"}) > 0.1
          and max by (model, version) (plainfit_model_predictions) >= 1000
        for: 1h
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.model }}@{{ $labels.version }} is much less sure of its answers than in validation"
          description: "By its own probabilities, its accuracy is {{ $value | humanizePercentage }} lower."
  - name: plainfit-service
    rules:
      - alert: PlainfitDatabaseAway
        expr: plainfit_database_up == 0
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.instance }} cannot reach its database"
          description: "Loaded models still answer, but no prediction is recorded."
      - alert: PlainfitRequestsFail
        expr: sum(rate(plainfit_requests_total{status=~"5.."}[5m])) / sum(rate(plainfit_requests_total[5m])) > 0.01
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: "{{ $value | humanizePercentage }} of the requests fail"
          description: "The service's log has the causes."
      - alert: PlainfitJobsWait
        expr: max(plainfit_queue_age_seconds) > 3600
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "A job has waited for over an hour"
          description: "Check that a worker runs, or raise PLAINFIT_JOB_PROCESSES."

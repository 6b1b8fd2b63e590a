# Two analyses for a canary, for Argo Rollouts 1.8 or later. Apply them in the Rollout's namespace, and use both.
# They were run with Argo's 1.10.1 controller against a real Kubernetes API server, but without pods or traffic.
# docs/guides/compare.md has the Rollout's side, and says what was checked.
apiVersion: v1
kind: List
items:
  # In the background, this aborts the rollout once its release is held. It proves nothing by passing, since Argo
  # counts a background analysis that is still running at the end as a success.
  - apiVersion: argoproj.io/v1alpha1
    kind: AnalysisTemplate
    metadata:
      name: agent-fsm-not-held
    spec:
      args: &args
        # The canary's service.name, deployment.environment.name and service.version, percent-encoded ("+" is "%2B").
        # If your spans name no environment, remove it here and from the URL.
        - name: service
        - name: environment
        - name: version
        # Put no sign-in proxy in between: before 1.11, Argo takes any 200 answer that is not JSON for a success.
        - name: url
          value: http://agent-fsm.default.svc:4318
        - name: api-token
          valueFrom:
            secretKeyRef: { name: agent-fsm, key: api-token }
      metrics:
        - name: not-held
          interval: 1m
          failureCondition: &held any(result, {.status == "held"})
          # Argo retries an error every 10 seconds, whatever the interval, and by default aborts at the fifth.
          # Five minutes lets agent-fsm restart.
          consecutiveErrorLimit: &errors 30
          provider: &releases
            web:
              url: "{{args.url}}/v1/releases?service={{args.service}}&environment={{args.environment}}&version={{args.version}}"
              headers:
                - { key: Authorization, value: "Bearer {{args.api-token}}" }
              jsonPath: "{$.releases}"

  # As a step, this waits up to two hours for the release to be cleared or accepted, and then pauses the rollout.
  - apiVersion: argoproj.io/v1alpha1
    kind: AnalysisTemplate
    metadata:
      name: agent-fsm-cleared
    spec:
      args: *args
      metrics:
        - name: cleared
          interval: 1m
          # To wait longer, raise both. An answer that meets neither condition is inconclusive.
          count: 120
          inconclusiveLimit: 119
          # A version that was never seen gives an empty list, of which all() is true.
          successCondition: len(result) > 0 && all(result, {.status in ["cleared", "accepted"]})
          consecutiveSuccessLimit: 1
          failureCondition: *held
          consecutiveErrorLimit: *errors
          provider: *releases

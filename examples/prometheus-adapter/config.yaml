# prometheus-adapter's configuration, unchanged. Put your own in its place.
rules:
  - seriesQuery: 'http_requests_total{namespace!=""}'
    resources:
      template: <<.Resource>>
    name:
      matches: ^(.*)_total$
      as: ${1}_per_second
    metricsQuery: sum(rate(<<.Series>>{<<.LabelMatchers>>}[2m])) by (<<.GroupBy>>)
  - seriesQuery: 'http_open_connections{namespace!=""}'
    resources:
      template: <<.Resource>>
    metricsQuery: sum(<<.Series>>{<<.LabelMatchers>>}) by (<<.GroupBy>>)
externalRules:
  - seriesQuery: queue_depth
    resources:
      overrides:
        namespace: { resource: namespace }
    metricsQuery: sum(<<.Series>>{<<.LabelMatchers>>}) by (queue)

{{- /* Values that the schema allows and that would render broken objects. This file renders nothing. */}}
{{- with .Values }}
{{- if not (or (kindIs "string" .image.tag) (kindIs "invalid" .image.tag)) }}
{{- fail "image.tag must be text, because the number 1.0 would become 1; quote it, or use --set-string" }}
{{- end }}
{{- if regexMatch ":[^/]*$" .image.repository }}
{{- fail "image.repository must not end in a tag or digest; use image.tag or image.digest" }}
{{- end }}
{{- if eq (int .service.port) 8080 }}
{{- fail "service.port must not be 8080, which is the Service's metrics port" }}
{{- end }}
{{- if eq (int .ports.https) (int .ports.metrics) }}
{{- fail "ports.https and ports.metrics must differ" }}
{{- end }}
{{- range $name, $labels := dict "commonLabels" .commonLabels "prometheusRule.labels" (.prometheusRule | default dict).labels "podLabels" .podLabels "serviceMonitor.labels" .serviceMonitor.labels }}
{{- if hasKey ($labels | default dict) "app.kubernetes.io/name" }}
{{- fail (print $name " must not set app.kubernetes.io/name, which the chart sets") }}
{{- end }}
{{- end }}
{{- if and (not (include "plimsoll.isOn" .serviceAccount.create)) (not .serviceAccount.name) }}
{{- fail "serviceAccount.create=false needs serviceAccount.name, the account that gets Plimsoll's rights" }}
{{- end }}
{{- if and (.networkPolicy | default dict).enabled .hostNetwork }}
{{- fail "networkPolicy.enabled has no effect with hostNetwork; use the nodes' firewall" }}
{{- end }}
{{- with .adapter }}
{{- if and .config .existingConfigMap }}
{{- fail "set adapter.config or adapter.existingConfigMap, not both" }}
{{- end }}
{{- if and .prometheusUrl (not (include "plimsoll.adapterConfigMap" $)) }}
{{- fail "adapter.prometheusUrl needs rules, in adapter.config or adapter.existingConfigMap" }}
{{- end }}
{{- end }}
{{- range .extraVolumes }}
{{- if has .name (list (and (include "plimsoll.tlsSecret" $) "tls") (and $.Values.forward.to "forward") (and (include "plimsoll.adapterConfigMap" $) "adapter") | compact) }}
{{- fail (print "extraVolumes must not have one named " .name ", which the chart mounts") }}
{{- end }}
{{- end }}
{{- if and .tls.certManager.enabled .tls.secretName }}
{{- fail "set tls.certManager.enabled or tls.secretName, not both" }}
{{- end }}
{{- if and .tls.certManager.issuerRef (not .tls.certManager.issuerRef.name) }}
{{- fail "tls.certManager.issuerRef needs a name" }}
{{- end }}
{{- range $name, $pem := dict "tls.caBundle" .tls.caBundle "forward.caBundle" .forward.caBundle }}
{{- if and $pem (not (contains "-----BEGIN CERTIFICATE-----" $pem)) }}
{{- fail (print $name " must be PEM, with its BEGIN CERTIFICATE line, and not base64 or a path; try --set-file") }}
{{- end }}
{{- end }}
{{- end }}

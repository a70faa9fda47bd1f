apiVersion: v1
kind: Service
metadata:
  {{- include "plimsoll.metadata" . | nindent 2 }}
spec:
  sessionAffinity: ClientIP
  selector:
    {{- include "plimsoll.selector" . | nindent 4 }}
  ports:
    - name: https
      port: {{ .Values.service.port }}
      targetPort: https
    - name: metrics
      port: 8080
      targetPort: metrics

apiVersion: v1
kind: Service
metadata:
  name: plimsoll
  namespace: plimsoll
spec:
  selector:
    app.kubernetes.io/name: plimsoll
  ports:
    - name: https
      port: 443
      targetPort: https
    - name: metrics
      port: 8080
      targetPort: metrics

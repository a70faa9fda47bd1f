apiVersion: v1
kind: Service
metadata:
  name: plimsoll
  namespace: plimsoll
spec:
  # Keeps each kube-apiserver with one replica, so that only one reads ahead for its HPAs.
  sessionAffinity: ClientIP
  selector:
    app.kubernetes.io/name: plimsoll
  ports:
    - name: https
      port: 443
      targetPort: https
    - name: metrics
      port: 8080
      targetPort: metrics

apiVersion: v1
kind: Namespace
metadata:
  name: shop
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: shop
  namespace: shop
automountServiceAccountToken: false
---
apiVersion: v1
kind: Pod
metadata:
  name: shop-0
  namespace: shop
spec:
  serviceAccountName: shop
  restartPolicy: Never
  securityContext:
    runAsUser: 1000
  containers:
    # It leaks 200 KB a second, so it outlasts the test, which lowers the limit when it is ready.
    - name: checkout
      image: localhost/shop:test
      args: [checkout]
      resources:
        limits:
          memory: 1Gi
    - name: catalog
      image: localhost/shop:test
      args: [catalog]

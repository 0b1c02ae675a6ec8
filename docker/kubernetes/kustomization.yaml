# Needs a Secret named graphsvc in its namespace, with the keys `token` and `neo4j-password`.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: graphsvc
resources:
  - graphsvc.yaml
  - neo4j.yaml
  - rights.yaml
configMapGenerator:
  - name: graphsvc
    files: [graphsvc.toml]
images:
  - name: graphsvc
    newName: graphsvc # Replace with the image that you pushed.
    newTag: local

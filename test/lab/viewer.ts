const RBAC = "rbac.authorization.k8s.io";

/** The kubeconfig of an account with Kubernetes' `view` role in every namespace, as whoever is on call might have. */
export async function viewerKubeconfig(cluster) {
  await cluster.apply([
    { apiVersion: "v1", kind: "ServiceAccount", metadata: { name: "viewer" } },
    {
      apiVersion: `${RBAC}/v1`,
      kind: "ClusterRoleBinding",
      metadata: { name: "viewer" },
      roleRef: { apiGroup: RBAC, kind: "ClusterRole", name: "view" },
      subjects: [{ kind: "ServiceAccount", name: "viewer", namespace: "default" }],
    },
  ]);
  return cluster.writeKubeconfig(await cluster.serviceAccountToken("default", "viewer"));
}

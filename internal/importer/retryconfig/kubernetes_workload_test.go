package retryconfig_test

import (
	"strings"
	"testing"
)

func TestDeploymentImportsAsWorkload(t *testing.T) {
	t.Parallel()
	buildDeployment := func(replicas, container string) string {
		return "kind: Deployment\nmetadata: {name: a}\nspec: {" + replicas + " template: {spec: {containers: [{" + container + "}]}}}\n"
	}
	buildAutoscaler := func(spec string) string {
		return "---\nkind: HorizontalPodAutoscaler\nspec: {scaleTargetRef: {name: a}, maxReplicas: 9, " + spec + "}"
	}
	for text, expected := range map[string][2]string{
		buildDeployment("", "args: [--port=80, --max-retries=3]"):                                      {"replicas: 1", "Not modelled: args"},
		buildDeployment("", ""):                                                                        {"replicas: 1", ""},
		buildDeployment("replicas: 4,", "readinessProbe: {grpc: {}}"):                                  {"replicas: 4; health_check: {every: 10s, timeout: 1s, failures: 3, successes: 1}", ""},
		buildDeployment("", "readinessProbe: {tcpSocket: {port: 80}}"):                                 {"replicas: 1", "Not modelled: readinessProbe"},
		buildDeployment("", "readinessProbe: {httpGet: {}}, livenessProbe: {httpGet: {}}"):             {"replicas: 1; health_check: {every: 10s, timeout: 1s, failures: 3, restart: 10s}", "Not modelled: readinessProbe"},
		buildDeployment("replicas: 5,", "") + buildAutoscaler("minReplicas: 2"):                        {"replicas: 2; autoscale: {max_replicas: 9, target: 0.8}", "starts from 2"},
		buildDeployment("", "") + buildAutoscaler("targetCPUUtilizationPercentage: 50"):                {"replicas: 1; autoscale: {max_replicas: 9, target: 0.5}", ""},
		buildDeployment("", "") + buildAutoscaler("metrics: [{resource: {name: memory, target: {}}}]"): {"replicas: 1; autoscale: {max_replicas: 9}", "Not modelled: metrics"},
	} {
		config, err := readConfig("c", text)
		if err != nil {
			t.Fatal(err)
		}
		w := config.Workloads[0]
		if got, notes := strings.Join(w.FormatKeys(), "; "), strings.Join(w.Notes, "\n"); got != expected[0] || !strings.Contains(notes, expected[1]) {
			t.Errorf("%s\ngot %q and notes:\n%s\nexpected %q and a note containing %q", text, got, notes, expected[0], expected[1])
		}
	}
}

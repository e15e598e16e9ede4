package retryconfig

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"example.com/retrystorm/internal/config/input"
	"example.com/retrystorm/internal/config/schema"
	"example.com/retrystorm/sim"
)

// Workload contains the replica count, health check and autoscaling settings of a service.
type Workload struct {
	Name        string // unique within the Config
	Replicas    int    // 0 if unknown
	HealthCheck *sim.HealthCheck
	MaxReplicas int     // 0 without an autoscaler
	Target      float64 // the autoscaler's target utilisation; 0 if unknown
	Notes       []string

	names []string // aliases: the workload's name and the names of the Services that select it
}

// FormatKeys returns one line of YAML for each scenario service key that w sets.
func (w *Workload) FormatKeys() (lines []string) {
	if w.Replicas > 0 {
		lines = append(lines, fmt.Sprintf("replicas: %d", w.Replicas))
	}
	if h := w.HealthCheck; h != nil {
		last := fmt.Sprintf("successes: %d", h.Successes)
		if h.Restart > 0 {
			last = "restart: " + schema.FormatDuration(h.Restart)
		}
		lines = append(lines, fmt.Sprintf("health_check: {every: %s, timeout: %s, failures: %d, %s}",
			schema.FormatDuration(h.Every), schema.FormatDuration(h.Timeout), h.Failures, last))
	}
	switch {
	case w.MaxReplicas > 0 && w.Target > 0:
		lines = append(lines, fmt.Sprintf("autoscale: {max_replicas: %d, target: %v}", w.MaxReplicas, w.Target))
	case w.MaxReplicas > 0:
		lines = append(lines, fmt.Sprintf("autoscale: {max_replicas: %d}", w.MaxReplicas))
	}
	return lines
}

// formatServiceNote returns a note with w.FormatKeys(), since importing a file into a strategy does not modify the service.
func (w *Workload) formatServiceNote() string {
	return "Not part of a policy, so add it to the scenario's service: {" + strings.Join(w.FormatKeys(), ", ") + "}."
}

// noteUpstreamServers adds a note with count, the number of upstream servers, and check, their health check, which may be nil.
func (r *reader) noteUpstreamServers(count int, check *sim.HealthCheck) {
	w := Workload{HealthCheck: check}
	if count > 1 { // A single address may resolve to any number of replicas.
		w.Replicas = min(count, maxReplicas)
	}
	if len(w.FormatKeys()) > 0 {
		r.addCaveat("%s", w.formatServiceNote())
	}
}

func (r *reader) readWorkloads(in *inputs) {
	workloads := in.filterObjectsByKind(workloadKinds...)
	if len(workloads) > MaxEntries {
		r.recordError(input.Errorf("has %d workloads, above the limit of %d: import a subset of the config", len(workloads), MaxEntries))
		return
	}
	index := indexObjectsByName(workloads)
	autoscalers := map[*object]*object{}
	for _, hpa := range in.filterObjectsByKind("HorizontalPodAutoscaler") {
		autoscalers[index.findObject(hpa.spec.Get("scaleTargetRef"), hpa.namespace)] = hpa
	}
	services := indexServicesByLabel(in.filterObjectsByKind("Service"))
	usedNames := map[string]bool{sim.ServiceName: true}
	for _, o := range workloads {
		r.notes = nil
		r.resetScopes()
		w := Workload{Name: sanitizeName(o.name), names: []string{o.name}}
		for n := 2; usedNames[input.FoldName(w.Name)]; n++ {
			w.Name = fmt.Sprintf("%s-%d", sanitizeName(o.name), n)
		}
		usedNames[input.FoldName(w.Name)] = true
		w.names = slices.Concat(w.names, []string{w.Name}, services.findSelectingServices(o))
		r.readReplicas(&w, o, autoscalers[o])
		w.HealthCheck = r.readProbes(findField(o.spec, "template", "spec", "containers"))
		r.addScope(o.spec)
		r.noteUnreadSettings()
		w.Notes = r.notes
		r.workloads = append(r.workloads, w)
	}
}

// labelIndex maps a label's key and value to Services. Each Service is stored under one label of its selector.
type labelIndex map[[2]string][]*object

func indexServicesByLabel(services []*object) labelIndex {
	index := labelIndex{}
	for _, s := range services {
		var rarest [2]string
		for i, p := range s.spec.Get("selector").ListChildren() {
			if label := [2]string{p.Name, p.Text()}; i == 0 || len(index[label]) < len(index[rarest]) {
				rarest = label
			}
		}
		index[rarest] = append(index[rarest], s)
	}
	return index
}

// findSelectingServices returns the names of the Services whose selector matches the pod labels of workload.
func (index labelIndex) findSelectingServices(workload *object) (names []string) {
	labels := findField(workload.spec, "template", "metadata", "labels")
	for _, p := range labels.ListChildren() {
		for _, s := range index[[2]string{p.Name, p.Text()}] {
			if isSameNamespace(s.namespace, workload.namespace) && matchesSelector(s.spec.Get("selector"), labels) {
				names = append(names, s.name)
			}
		}
	}
	return names
}

// readReplicas sets w.Replicas from o, and the autoscaling fields from hpa if it is not nil.
func (r *reader) readReplicas(w *Workload, o, hpa *object) {
	configured := findField(o.spec, "replicas")
	w.Replicas = r.readInt(configured, 1, 0, maxReplicas)
	if w.Replicas == 0 {
		r.addNote("%s is 0, which is read as 1.", r.consumeSetting(configured))
		w.Replicas = 1
	}
	if hpa == nil {
		return
	}
	minReplicas := max(r.readInt(findField(hpa.spec, "minReplicas"), 1, 0, maxReplicas), 1)
	w.MaxReplicas = max(minReplicas, r.readInt(findField(hpa.spec, "maxReplicas"), minReplicas, 1, maxReplicas))
	if w.Replicas != minReplicas && configured.IsPresent() {
		r.addNote("Under light load the autoscaler replaces %s with its minimum, so a run starts from %d.", r.consumeSetting(configured), minReplicas)
	}
	w.Replicas = minReplicas
	metrics := findField(hpa.spec, "metrics")
	cpu := findField(hpa.spec, "targetCPUUtilizationPercentage")
	for _, metric := range listItems(metrics) {
		resource := metric.Get("resource")
		if !resource.IsPresent() {
			resource = metric.Get("containerResource")
		}
		for _, target := range []schema.Location{findField(resource, "target", "averageUtilization"), findField(resource, "targetAverageUtilization")} {
			if resource.Get("name").EqualFold("cpu") && target.IsPresent() {
				cpu = target
				r.markSettingsRead(metric)
			}
		}
	}
	r.addFullScope(metrics, findField(hpa.spec, "behavior"))
	if !cpu.IsPresent() && len(listItems(metrics)) > 0 {
		r.addNote("The autoscaler has no CPU utilisation target, so autoscale.target is left at its default. Set autoscale.lag to the time that a new pod takes to serve.")
		return
	}
	w.Target = roundDecimal(min(r.readNumber(cpu, 80, 1, maxCount), 100) / 100)
	r.addNote("The autoscaler's target, a share of requested CPU, is read as the share of busy workers. Set autoscale.lag to the time that a new pod takes to serve.")
}

// readProbes returns the readiness or liveness probe in containers with the min detection time, since a service has one health
// check. Only HTTP and gRPC probes enter the server's queue, so other probes are not marked as read.
func (r *reader) readProbes(containers schema.Location) *sim.HealthCheck {
	const firstRestartDelay = 10 * time.Second
	var candidates []schema.Location
	for _, container := range listItems(containers) {
		for _, name := range []string{"livenessProbe", "readinessProbe"} {
			probe := r.findSection(container, name)
			if !container.Get("name").EqualFold("istio-proxy") && (probe.Get("httpGet").IsPresent() || probe.Get("grpc").IsPresent()) {
				candidates = append(candidates, probe)
			}
		}
		if len(candidates) > 0 {
			break
		}
	}
	if len(candidates) == 0 {
		return nil
	}
	// Kubernetes treats 0 as the default value.
	readProbeField := func(probe schema.Location, name string, fallback int) int {
		return cmp.Or(r.readInt(findField(probe, name), 0, 0, maxFailures), fallback)
	}
	computeDetectionSeconds := func(probe schema.Location) int {
		return readProbeField(probe, "periodSeconds", 10) * readProbeField(probe, "failureThreshold", 3)
	}
	probe := slices.MinFunc(candidates, func(a, b schema.Location) int {
		return cmp.Compare(computeDetectionSeconds(a), computeDetectionSeconds(b))
	})
	check := &sim.HealthCheck{
		Every:     time.Duration(readProbeField(probe, "periodSeconds", 10)) * time.Second,
		Timeout:   time.Duration(readProbeField(probe, "timeoutSeconds", 1)) * time.Second,
		Failures:  readProbeField(probe, "failureThreshold", 3),
		Successes: readProbeField(probe, "successThreshold", 1),
	}
	if input.FoldName(probe.Name) == "livenessprobe" {
		check.Restart = max(firstRestartDelay, time.Duration(readProbeField(probe, "initialDelaySeconds", 0))*time.Second)
		r.addNote("health_check is %s. Its restart is a guess: set it to the time that the container takes to serve again.", r.consumeSetting(probe))
	}
	for _, other := range candidates {
		if other.Node != probe.Node || other.Name != probe.Name {
			r.addNote("Not modelled: %s. A service has one health check, and %s acts no later.", r.consumeSetting(other), probe.Name)
		}
	}
	r.markSettingsRead(probe)
	return check
}

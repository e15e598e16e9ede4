package retryconfig

import (
	"cmp"
	"slices"
	"strings"

	"example.com/retrystorm/internal/config/input"
	"example.com/retrystorm/internal/config/schema"
)

var (
	istioKinds    = strings.Fields("VirtualService DestinationRule Gateway ServiceEntry Sidecar EnvoyFilter WorkloadEntry WorkloadGroup ProxyConfig")
	workloadKinds = strings.Fields("Deployment StatefulSet Rollout")
	knownKinds    = slices.Concat(istioKinds, workloadKinds, strings.Fields("HTTPRoute GRPCRoute BackendTrafficPolicy EnvoyPatchPolicy ConfigMap Service"))
)

// object is a Kubernetes object. namespace is empty if the manifest omits it.
type object struct {
	schema.Location
	group, kind, name, namespace string
	spec                         schema.Location
}

// listKubernetesObjects returns p if it is a Kubernetes object, or the objects in p if it is a list.
func listKubernetesObjects(p schema.Location) (objects []*object) {
	if list := p.Get("items"); list.IsList() {
		p = list
	}
	if p.IsList() {
		for _, item := range p.ListChildren() {
			objects = append(objects, listKubernetesObjects(item)...)
		}
		return objects
	}
	if !p.Get("kind").IsScalar() && !p.Get("apiVersion").IsScalar() {
		return nil
	}
	group, _, _ := strings.Cut(p.Get("apiVersion").Text(), "/")
	metadata := p.Get("metadata")
	return []*object{{
		Location: p, group: group, kind: p.Get("kind").Text(), spec: p.Get("spec"),
		name: metadata.Get("name").Text(), namespace: metadata.Get("namespace").Text(),
	}}
}

// deduplicateObjects returns the last element of objects for each group, kind, namespace and name, as kubectl apply does. It
// excludes CustomResourceDefinitions, whose schemas would be reported as unread settings.
func (r *reader) deduplicateObjects(objects []*object) (kept []*object) {
	index := map[[4]string]int{}
	for _, o := range objects {
		id := [4]string{o.group, o.kind, o.namespace, o.name}
		i, seen := index[id]
		switch {
		case o.kind == "CustomResourceDefinition":
		case seen && o.name != "":
			if r.containsRelevantSetting(kept[i].Node) || slices.Contains(knownKinds, o.kind) {
				r.addFileNote("Replaced: the %s %s (%s) by a later one (%s), as kubectl apply would.", o.kind, input.Quote(o.name), r.formatLocation(kept[i].Line), r.formatLocation(o.Line))
			}
			kept[i] = o
		default:
			index[id] = len(kept)
			kept = append(kept, o)
		}
	}
	return kept
}

// filterObjectsByKind returns the objects whose kind is in kinds.
func (in *inputs) filterObjectsByKind(kinds ...string) []*object {
	return slices.DeleteFunc(slices.Clone(in.objects), func(o *object) bool { return input.FindIndex(kinds, o.kind) < 0 })
}

// nameIndex maps metadata.name to objects.
type nameIndex map[string][]*object

func indexObjectsByName(objects []*object) nameIndex {
	index := nameIndex{}
	for _, o := range objects {
		index[o.name] = append(index[o.name], o)
	}
	return index
}

// findObject returns the object that reference identifies, or nil. The namespace defaults to from.
func (index nameIndex) findObject(reference schema.Location, from string) *object {
	namespace := cmp.Or(reference.Get("namespace").Text(), from)
	for _, o := range index[reference.Get("name").Text()] {
		if isSameNamespace(o.namespace, namespace) {
			return o
		}
	}
	return nil
}

// isSameNamespace reports whether a equals b. An empty namespace matches any namespace.
func isSameNamespace(a, b string) bool { return a == b || a == "" || b == "" }

// matchesSelector reports whether selector is non-empty and labels contains all of its key-value pairs.
func matchesSelector(selector, labels schema.Location) bool {
	required := selector.ListChildren()
	return len(required) > 0 && !slices.ContainsFunc(required, func(p schema.Location) bool { return labels.Get(p.Name).Text() != p.Text() })
}

func (r *reader) readKubernetesObjects(in *inputs) {
	m := r.newMesh(in)
	r.readVirtualServices(in, m)
	r.readGatewayRoutes(in, m)
	r.readUnroutedRules(m)
	r.readWorkloads(in)
}

package check

import (
	"slices"
	"testing"

	apps "k8s.io/api/apps/v1"
	core "k8s.io/api/core/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/kyaml/filesys"
)

// manifests are what kubectl apply -k would send.
type manifests struct {
	workloads  []workload
	services   []*core.Service
	configMaps map[string]map[string]string
}

type workload struct {
	name     string
	selector *meta.LabelSelector
	core.PodTemplateSpec
	claims []core.PersistentVolumeClaim
}

func (w workload) container() core.Container { return w.Spec.Containers[0] }

// port returns the number of a named port, or 0.
func (w workload) port(name string) int32 {
	for _, p := range w.container().Ports {
		if p.Name == name {
			return p.ContainerPort
		}
	}
	return 0
}

func (w workload) matches(selector map[string]string) bool {
	return labels.SelectorFromSet(selector).Matches(labels.Set(w.Labels))
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// load builds the manifests, and refuses any field that the API does not have.
func load(t *testing.T) manifests {
	built, err := krusty.MakeKustomizer(krusty.MakeDefaultOptions()).Run(filesys.MakeFsOnDisk(), "..")
	check(t, err)
	scheme := runtime.NewScheme()
	check(t, core.AddToScheme(scheme))
	check(t, apps.AddToScheme(scheme))
	decoder := serializer.NewCodecFactory(scheme, serializer.EnableStrict).UniversalDeserializer()
	m := manifests{configMaps: map[string]map[string]string{}}
	for _, resource := range built.Resources() {
		object, _, err := decoder.Decode([]byte(resource.MustYaml()), nil, nil)
		if err != nil {
			t.Fatalf("%s: %v", resource.CurId(), err)
		}
		switch o := object.(type) {
		case *apps.StatefulSet:
			m.workloads = append(m.workloads, workload{o.Name, o.Spec.Selector, o.Spec.Template, o.Spec.VolumeClaimTemplates})
		case *apps.Deployment:
			m.workloads = append(m.workloads, workload{o.Name, o.Spec.Selector, o.Spec.Template, nil})
		case *apps.DaemonSet:
			m.workloads = append(m.workloads, workload{o.Name, o.Spec.Selector, o.Spec.Template, nil})
		case *core.Service:
			m.services = append(m.services, o)
		case *core.ConfigMap:
			m.configMaps[o.Name] = o.Data
		case *core.Secret:
			t.Errorf("the manifests hold the secret %s", o.Name)
		}
	}
	if len(m.workloads) != 5 {
		t.Fatalf("there are %d workloads, want 5", len(m.workloads))
	}
	return m
}

func is(flag *bool, want bool) bool { return flag != nil && *flag == want }

func TestEveryPodIsConfinedAndWhole(t *testing.T) {
	for _, w := range load(t).workloads {
		c := w.container()
		for claim, holds := range map[string]bool{
			"has one container":      len(w.Spec.Containers) == 1,
			"selects its own pods":   w.matches(w.selector.MatchLabels),
			"has an image":           c.Image != "",
			"has requests":           !c.Resources.Requests.Cpu().IsZero() && !c.Resources.Requests.Memory().IsZero(),
			"has a memory limit":     c.Resources.Limits.Memory().Cmp(*c.Resources.Requests.Memory()) >= 0,
			"has no API token":       is(w.Spec.AutomountServiceAccountToken, false),
			"gains no privileges":    is(c.SecurityContext.AllowPrivilegeEscalation, false),
			"has a read-only root":   is(c.SecurityContext.ReadOnlyRootFilesystem, true),
			"drops its capabilities": slices.Contains(c.SecurityContext.Capabilities.Drop, "ALL"),
			"is root only for logs":  is(w.Spec.SecurityContext.RunAsNonRoot, true) && (c.SecurityContext.RunAsUser == nil || w.name == "pod-logs"),
		} {
			if !holds {
				t.Errorf("it is not true that %s %s", w.name, claim)
			}
		}
		for _, mount := range c.VolumeMounts {
			i := slices.IndexFunc(w.Spec.Volumes, func(v core.Volume) bool { return v.Name == mount.Name })
			claimed := slices.ContainsFunc(w.claims, func(c core.PersistentVolumeClaim) bool { return c.Name == mount.Name })
			if i < 0 && !claimed || i >= 0 && w.Spec.Volumes[i].HostPath != nil && !mount.ReadOnly {
				t.Errorf("%s mounts %s, which is missing or lets it write on the node", w.name, mount.Name)
			}
		}
	}
}

func TestEveryServiceLeadsToOneWorkload(t *testing.T) {
	m := load(t)
	for _, s := range m.services {
		behind := slices.DeleteFunc(slices.Clone(m.workloads), func(w workload) bool { return !w.matches(s.Spec.Selector) })
		if len(behind) != 1 || behind[0].port(s.Spec.Ports[0].TargetPort.StrVal) != s.Spec.Ports[0].Port {
			t.Errorf("the service %s selects %d workloads, or a port that is not theirs", s.Name, len(behind))
		}
	}
}

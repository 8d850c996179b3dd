package tallymill

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"sync"

	"github.com/tallymill/tallymill/counters/event"
)

// A Counter is a declared counter: a signed 64-bit total. See [Counters].
type Counter struct {
	id    *event.ID
	index int // in declared
}

// declared lists the program's counters. Between processes they go by name.
var declared struct {
	sync.Mutex
	ids []event.ID
}

// Counters declares a group of counters, one for each field of the struct T.
// A counter has its field's name, unless a tag such as `counter:"hello"` gives
// another. Every job in the program shows them from the start, as 0.
//
//	var seen = tallymill.Counters[struct{ Hello, World tallymill.Counter }]("MyCounter")
//
// It panics if T has a field that is not an exported [Counter].
func Counters[T any](group string) T {
	var counters T
	v := reflect.ValueOf(&counters).Elem()
	if v.Kind() != reflect.Struct {
		panic(fmt.Sprintf("tallymill.Counters: %s is not a struct of Counter fields", v.Type()))
	}
	if event.Reserved(group) {
		panic("tallymill.Counters: " + reserved(group).Error())
	}
	for field, value := range v.Fields() {
		if !field.IsExported() || field.Type != reflect.TypeFor[Counter]() {
			panic(fmt.Sprintf("tallymill.Counters: field %s of group %s must be an exported tallymill.Counter", field.Name, group))
		}
		value.Set(reflect.ValueOf(declare(event.ID{Group: group, Name: cmp.Or(field.Tag.Get("counter"), field.Name)})))
	}
	return counters
}

func declare(id event.ID) Counter {
	declared.Lock()
	defer declared.Unlock()
	index := slices.Index(declared.ids, id)
	if index < 0 {
		index = len(declared.ids)
		declared.ids = append(declared.ids, id)
	}
	return Counter{&id, index}
}

func declaredCounters() []event.ID {
	declared.Lock()
	defer declared.Unlock()
	return slices.SortedFunc(slices.Values(declared.ids), event.ID.Compare)
}

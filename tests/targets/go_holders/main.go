// Keeps 2,000 objects of a type of their own in each of many ways, and then waits. Before "ready" come
// its live heap and its count of collections. With the argument "busy", one goroutine keeps running.
// With "changing", a signal makes it change its heap once.
package main

import (
	"context"
	"fmt"
	"os"
	"runtime"
	"sync"
	"sync/atomic"
	"time"
	"unsafe"
)

const each = 2000

type Payload struct {
	next *int
	rest [31]int
}

type (
	InMap       Payload
	InSmallMap  Payload
	InInterface Payload
	InAny       Payload
	InChannel   Payload
	InQueue     Payload
	InArray     Payload
	InAtomic    Payload
	InSyncMap   Payload
	InUnsafe    Payload
	InClosure   Payload
	InTimer     Payload
	InContext   Payload
	InLocal     Payload
	InBusy      Payload
	InDead      Payload
)

type Link struct {
	previous *Link
	rest     [31]int
}

type Sink interface{ Add(*InInterface) }
type Journal struct{ entries []*InInterface }
type Entry struct {
	serial int
	item   *InMap
}

func (journal *Journal) Add(item *InInterface) { journal.entries = append(journal.entries, item) }

type Server struct {
	blocked  map[string]Entry
	small    map[int][]*InSmallMap
	sink     Sink
	anything any
	pending  chan *InChannel
	queue    []*InQueue
	recent   [each]*InArray
	current  atomic.Pointer[[]*InAtomic]
	shared   sync.Map
	raw      unsafe.Pointer
	callback func() int
	context  context.Context
	latest   *Link
}

var server = &Server{}

//go:noinline
func many[T any]() []*T {
	items := make([]*T, each)
	for i := range items {
		items[i] = new(T)
	}
	return items
}

//go:noinline
func fill() {
	server.blocked = map[string]Entry{}
	server.pending = make(chan *InChannel, each)
	for i := 0; i < each; i++ {
		server.blocked[fmt.Sprint("hunter", i)] = Entry{i, new(InMap)}
		server.pending <- new(InChannel)
		server.recent[i] = new(InArray)
		server.shared.Store(i, new(InSyncMap))
		server.latest = &Link{previous: server.latest}
		var timed any = new(InTimer)
		time.AfterFunc(time.Hour, func() { runtime.KeepAlive(timed) })
	}
	server.small = map[int][]*InSmallMap{1: many[InSmallMap]()}
	server.sink = &Journal{}
	for _, item := range many[InInterface]() {
		server.sink.Add(item)
	}
	server.anything = many[InAny]()
	server.queue = many[InQueue]()[each/2:]
	current, raw, captured := many[InAtomic](), many[InUnsafe](), many[InClosure]()
	server.current.Store(&current)
	server.raw = unsafe.Pointer(&raw)
	server.callback = func() int { return len(captured) }
	server.context = context.WithValue(context.Background(), 1, many[InContext]())
}

//go:noinline
func collect(ready *sync.WaitGroup, from chan *InLocal) {
	retries := many[InLocal]()
	ready.Done()
	for item := range from {
		retries = append(retries, item)
	}
	fmt.Println(retries[0])
}

//go:noinline
func forget(ready *sync.WaitGroup, never chan int) {
	dead := many[InDead]()
	runtime.Gosched()
	dead[0].rest[0]++
	ready.Done()
	<-never
}

//go:noinline
func spin(ready *sync.WaitGroup) {
	working := many[InBusy]()
	ready.Done()
	for i := 0; ; i++ {
		if i%each == 0 {
			_ = os.Getpid()
		}
		working[i%each].rest[0]++
	}
}

//go:noinline
func waitForever(ready *sync.WaitGroup, never chan int) {
	ready.Done()
	<-never
}

func main() {
	var ready sync.WaitGroup
	var statistics runtime.MemStats

	runtime.MemProfileRate = 16 << 10
	fill()
	ready.Add(2 + each/10)
	go collect(&ready, make(chan *InLocal))
	go forget(&ready, make(chan int))
	for i := 0; i < each/10; i++ {
		go waitForever(&ready, make(chan int))
	}
	if len(os.Args) > 1 && os.Args[1] == "busy" {
		ready.Add(1)
		go spin(&ready)
	}
	if len(os.Args) > 1 && os.Args[1] == "changing" {
		prepareChanges()
	}
	ready.Wait()
	if len(os.Args) < 2 || os.Args[1] != "uncollected" {
		runtime.GC()
	}
	runtime.ReadMemStats(&statistics)
	fmt.Println(statistics.HeapAlloc, statistics.NumGC, "ready")
	time.Sleep(10 * time.Minute)
	runtime.MemProfile(nil, false) // or the linker turns sampling off
}

package main

import (
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"sync/atomic"
	"syscall"
	"unsafe"
)

type (
	InIndex Payload
	InLate  Payload
)

// A tree that is never changed, only replaced.
type Fork struct {
	left, right *Fork
	item        any
}

type Slot struct {
	item *InLate
	rest [12]int
}

// A walk meets the fields in order, and the test sends its signal at the Gate.
type Gate struct{ rest [8]int }
type Changing struct {
	index unsafe.Pointer
	early []*Slot
	gate  *Gate
	late  *[1 << 17]*Slot
}

var (
	changing *Changing
	litter   []*Fork
)

//go:noinline
func grow(count int) *Fork {
	if count == 1 {
		return &Fork{item: new(InIndex)}
	}
	return &Fork{left: grow(count / 2), right: grow(count - count/2)}
}

//go:noinline
func prepareChanges() {
	changing = &Changing{unsafe.Pointer(grow(each)), many[Slot](), new(Gate), new([1 << 17]*Slot)}
	changing.early = append(changing.early, many[Slot]()...)
	for i := range changing.late {
		changing.late[i] = changing.early[0]
	}
	// This leaves a hole beside each Slot.
	for i := 1; i < 2*each; i += 2 {
		changing.early[i] = nil
	}
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGUSR1, syscall.SIGUSR2)
	go func() {
		if <-signals == syscall.SIGUSR1 {
			fillHoles()
		} else {
			replaceIndex()
		}
		fmt.Println("changed")
	}()
}

func fillHoles() {
	for i := 1; i <= each; i++ {
		changing.late[len(changing.late)-i] = &Slot{item: new(InLate)}
	}
}

// Other objects then take the room of the old tree.
func replaceIndex() {
	atomic.StorePointer(&changing.index, unsafe.Pointer(grow(each)))
	runtime.GC()
	runtime.GC()
	litter = append(many[Fork](), many[Fork]()...)
}

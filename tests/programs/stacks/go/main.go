// switches SECONDS SCENE...
// Spends the CPU time in each scene, off the main thread. A scene's work is asked for by `first` and
// `second` in turn, from the same depth, so a stack that is read late names the wrong one.
package main

import (
	"os"
	"runtime"
	"strconv"
	"syscall"
	"time"
)

func init() { runtime.LockOSThread() }

var text = make([]byte, 2048)
var sink int

//go:noinline
func printStack() { runtime.Stack(text, false) }

//go:noinline
func listCallers() { runtime.Callers(0, make([]uintptr, 32)) }

//go:noinline
func descend(depth int) int {
	var room [64]int
	room[depth%64] = depth
	if depth == 0 {
		return 0
	}
	return descend(depth-1) + room[sink%64]
}

//go:noinline
func grow() {
	done := make(chan int)
	go func() { done <- descend(100) }()
	<-done
}

//go:noinline
func readClock() {
	for i := 0; i < 100; i++ {
		time.Now()
	}
}

//go:noinline
func compute() {
	for i := 0; i < 100000; i++ {
		sink += i
	}
}

//go:noinline
func computeBelow(depth int) int {
	var room [128]int
	room[depth%128] = depth
	if depth > 0 {
		return computeBelow(depth-1) + room[sink&127]
	}
	for i := 0; i < 100; i++ {
		compute()
	}
	return 0
}

//go:noinline
func computeDeep() { computeBelow(400) }

var pointers []*int

// The collector's workers have much to mark.
//
//go:noinline
func collect() {
	for len(pointers) < 200000 {
		pointers = append(pointers, new(int))
	}
	runtime.GC()
}

var scenes = map[string][2]func(){
	"system": {printStack, listCallers},
	"grow":   {grow, grow},
	"clock":  {readClock, readClock},
	"deep":   {computeDeep, computeDeep},
	"plain":  {compute, compute},
	"mark":   {collect, collect},
}

//go:noinline
func first(work func()) { work() }

//go:noinline
func second(work func()) { work() }

func cpuSeconds() float64 {
	var usage syscall.Rusage
	syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano()).Seconds()
}

//go:noinline
func play(seconds float64, done chan bool) {
	for _, name := range os.Args[2:] {
		for end := cpuSeconds() + seconds; cpuSeconds() < end; {
			for start := time.Now(); time.Since(start) < 2*time.Millisecond; {
				first(scenes[name][0])
				second(scenes[name][1])
			}
		}
	}
	done <- true
}

func main() {
	seconds, _ := strconv.ParseFloat(os.Args[1], 64)
	done := make(chan bool)
	go play(seconds, done)
	<-done
}

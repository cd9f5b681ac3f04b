// Parks goroutines in several ways, prints the runtime's own account of them, and then "ready".
package main

import (
	"fmt"
	"os"
	"runtime"
	"strings"
	"sync"
	"time"
)

//go:noinline
func receives(channel chan int) {
	<-channel
}

func inlined(lock *sync.Mutex) {
	lock.Lock()
}

//go:noinline
func descends(depth int, lock *sync.Mutex) {
	if depth == 0 {
		inlined(lock)
	}
	descends(depth-1, lock)
}

//go:noinline
func selects(first, second chan int) {
	select {
	case <-first:
	case second <- 1:
	}
}

func account() string {
	text := make([]byte, 1<<20)
	return string(text[:runtime.Stack(text, true)])
}

func main() {
	var lock sync.Mutex
	lock.Lock()
	for i := 0; i < 50; i++ {
		go receives(make(chan int))
	}
	go descends(20, &lock)
	go selects(make(chan int), make(chan int))
	go time.Sleep(time.Hour)
	text := account()
	for ; strings.Contains(text, "[runnable"); text = account() {
		time.Sleep(time.Millisecond)
	}
	fmt.Println(text + "ready")
	os.Stdin.Read(make([]byte, 1))
}

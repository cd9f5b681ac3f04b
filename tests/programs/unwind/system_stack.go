// Asks for work on Go's system stack from a goroutine that is off the main thread.
package main

import "runtime"

func init() { runtime.LockOSThread() }

//go:noinline
func trace(done chan bool) {
	text := make([]byte, 2048)
	for i := 0; i < 50000; i++ {
		runtime.Stack(text, false)
	}
	done <- true
}

func main() {
	done := make(chan bool)
	go trace(done)
	<-done
}

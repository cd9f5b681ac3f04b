// Small calls, allocation, growing stacks and preemption. With an argument it works through C.
package main

/*
#include "callback.h"
*/
import "C"

import (
	"os"
	"time"
)

var kept []*[64]byte

// It has no frame. With less work, some processors' interrupts never land in it.
//
//go:noinline
func small(x int) int {
	x = x*x + 1
	x = x*x + 1
	x = x*x + 1
	return x*x + 1
}

//go:noinline
func recurse(depth int) int {
	if depth == 0 {
		sum := 0
		for i := 0; i < 20000; i++ {
			sum = small(sum + i)
		}
		return sum
	}
	return recurse(depth-1) + 1
}

//export calledBack
func calledBack() C.int { return C.int(recurse(2)) }

func worker(done chan int) {
	kept = append(kept[:len(kept)%1000], new([64]byte))
	if len(os.Args) > 1 {
		sum := 0
		for i := 0; i < 20; i++ {
			sum += int(C.work_in_c())
		}
		done <- sum
	} else {
		done <- recurse(100)
	}
}

func main() {
	done := make(chan int)
	for start := time.Now(); time.Since(start) < 700*time.Millisecond; {
		go worker(done)
		<-done
	}
}

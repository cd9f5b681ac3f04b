// Passes through each kind of function. Prints the stack that the JVM itself gives, and spins there.
package demo

import kotlin.coroutines.*

var sum = 0
lateinit var paused: Continuation<Unit>

fun spin() {
    for (frame in Throwable().stackTrace.drop(1).reversed())
        println("${frame.className}.${frame.methodName} ${frame.fileName} ${frame.lineNumber}")
    val end = System.nanoTime() + 300_000_000
    while (System.nanoTime() < end)
        for (i in 0 until 10_000) sum = sum * 31 + i
}

inline fun inlined(block: () -> Unit) {
    spin()
    block()
}

fun withDefault(count: Int = 1) = inlined { sum += count }

fun String.extension() = withDefault()

class Cart(val action: () -> Unit) {
    val total get() = add()

    fun add() = action()

    companion object {
        fun of() = Cart { "".extension() }.total
    }
}

suspend fun resumed() {
    suspendCoroutine { paused = it }
    Cart.of()
}

fun main() {
    suspend { resumed() }.startCoroutine(Continuation(EmptyCoroutineContext) { it.getOrThrow() })
    paused.resume(Unit)
}

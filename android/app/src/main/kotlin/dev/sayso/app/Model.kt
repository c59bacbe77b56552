package dev.sayso.app

import android.os.SystemClock
import dev.sayso.core.AwayView
import dev.sayso.core.CardView
import dev.sayso.core.ChatMessage
import dev.sayso.core.Connection
import dev.sayso.core.Device
import dev.sayso.core.DeviceException
import dev.sayso.core.HistoryLine
import dev.sayso.core.HostView
import dev.sayso.core.InboxLine
import dev.sayso.core.Keys
import dev.sayso.core.Listener
import dev.sayso.core.MessageState
import dev.sayso.core.NoticeView
import dev.sayso.core.SessionLine
import dev.sayso.core.Storage
import java.util.concurrent.CopyOnWriteArrayList
import java.util.concurrent.Executor
import java.util.concurrent.Executors

/** What the device reported at one moment. */
class Snapshot(device: Device?) {
    val hosts: List<HostView> = device?.hosts().orEmpty()
    val inbox: List<InboxLine> = device?.inboxLines().orEmpty()
    val cards: List<CardView> = inbox.map { it.card }
    val history: List<HistoryLine> = device?.historyLines().orEmpty()
    val notices: List<NoticeView> = device?.notices().orEmpty()
    val sessions: List<SessionLine> = device?.sessionLines().orEmpty()
    val away: List<AwayView> = device?.away().orEmpty()
    val storageProblem: String? = device?.storageProblem()

    /** The latest unread message of each session that has one. */
    val unread: List<Pair<SessionLine, ChatMessage>> = sessions.filter { it.unread > 0u }.mapNotNull { session ->
        device?.messages(session.host, session.id)?.findLast { it.state == MessageState.UNREAD }?.let { session to it }
    }

    /** When, in [SystemClock.elapsedRealtime]. A card's times count from here. */
    val takenAt: Long = SystemClock.elapsedRealtime()

    val liveHosts: List<HostView> get() = hosts.filter { it.connection != Connection.Revoked }
}

/** Brings the Rust device to the main thread: snapshots come to it, and blocking calls leave it. */
class Model(keys: Keys, storage: Storage, private val main: Executor) : Listener {
    private val observers: MutableList<(Snapshot) -> Unit> = CopyOnWriteArrayList()
    private val workers: Executor = Executors.newCachedThreadPool()

    /** Null if the stored state could not be opened. [failure] then says why. */
    var device: Device? = null
        private set
    var failure: DeviceException? = null
        private set

    @Volatile
    var snapshot: Snapshot = Snapshot(null)
        private set

    init {
        // The device may call `changed` before its constructor has returned.
        synchronized(this) {
            try {
                device = Device(keys, storage, this)
            } catch (error: DeviceException) {
                failure = error
            }
            changed()
        }
    }

    @Synchronized
    override fun changed() {
        val taken = Snapshot(device)
        snapshot = taken
        main.execute { if (snapshot === taken) observers.forEach { it(taken) } }
    }

    fun observe(observer: (Snapshot) -> Unit) {
        observers += observer
        observer(snapshot)
    }

    fun forget(observer: (Snapshot) -> Unit) {
        observers -= observer
    }

    /** Runs [call] on a thread of its own, and then one of the other two on the main thread. */
    fun <T> run(call: Device.() -> T, failed: (DeviceException) -> Unit, done: (T) -> Unit = {}) {
        workers.execute {
            try {
                val result = (device ?: throw checkNotNull(failure)).call()
                changed()
                main.execute { done(result) }
            } catch (error: DeviceException) {
                main.execute { failed(error) }
            }
        }
    }
}

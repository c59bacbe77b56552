package dev.sayso.app

import android.content.Intent
import android.net.Uri
import android.os.Handler
import android.os.Looper
import dev.sayso.core.CardKey
import dev.sayso.core.HistoryEntry

// A request travels as an intent's data, because pending intents that differ only in extras are one.

/** A wake-up knows only the id. */
fun requestUri(id: String): Uri = Uri.Builder().scheme("card").appendPath(id).build()

fun CardKey.toUri(): Uri = requestUri(id).buildUpon().appendPath(host).appendPath(digest).build()

/**
 * Looks for the request that [intent] names, which a process that has only just started gets once its link is up.
 * It calls [found] or [missing], once, on the main thread. [missing] gets the request's history if it has ended.
 */
class Search(
    private val model: Model,
    intent: Intent,
    private val found: (CardKey) -> Unit,
    private val missing: (HistoryEntry?) -> Unit,
) {
    private val uri: Uri = checkNotNull(intent.data)
    private val timer: Handler = Handler(Looper.getMainLooper())
    private val observer: (Snapshot) -> Unit = ::look

    fun start(patienceMs: Long) {
        timer.postDelayed({ end { missing(null) } }, patienceMs)
        model.device?.reconnectNow()
        model.observe(observer)
    }

    fun cancel() {
        timer.removeCallbacksAndMessages(null)
        model.forget(observer)
    }

    private fun look(snapshot: Snapshot) {
        val card = snapshot.cards.map { it.key }.find { uri == it.toUri() || uri == requestUri(it.id) }
        if (card != null) return end { found(card) }
        snapshot.history.map { it.entry }.find { it.id == uri.pathSegments.first() }?.let { end { missing(it) } }
    }

    private fun end(report: () -> Unit) {
        cancel()
        report()
    }
}

package dev.sayso.app.home

import android.content.Context
import dev.sayso.app.R
import dev.sayso.app.Snapshot
import dev.sayso.app.ui.Item
import dev.sayso.app.ui.ago
import dev.sayso.app.ui.capitalised
import dev.sayso.app.ui.child
import dev.sayso.app.ui.endingOf
import dev.sayso.app.ui.joined
import dev.sayso.app.ui.put
import dev.sayso.app.ui.putIcon
import dev.sayso.app.ui.visible
import dev.sayso.core.HistoryLine
import dev.sayso.core.Outcome

fun Context.historyItems(snapshot: Snapshot): List<Item> = snapshot.history.map(::entry).ifEmpty {
    listOf(empty(R.drawable.ic_history, R.string.history_empty_title, getString(R.string.history_empty_body)))
}

private fun entry(line: HistoryLine): Item = Item(R.layout.item_history) {
    val entry = line.entry
    val ending = endingOf(entry.outcome, entry.decidedHere)
    putIcon(ending)
    put(R.id.title, ending.title)
    put(R.id.time, context.ago(entry.unixMs))
    put(R.id.summary, entry.summary)
    put(R.id.asker, line.asker)
    put(R.id.subtitle, context.joined(entry.agent, entry.tool, entry.hostName))
    put(R.id.note, entry.detail.capitalised())
    child(R.id.warning).visible = entry.ran && entry.outcome == Outcome.DENIED
}

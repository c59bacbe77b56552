package dev.sayso.app.home

import android.view.Gravity
import android.widget.LinearLayout
import dev.sayso.app.R
import dev.sayso.app.ui.Item
import dev.sayso.app.ui.ago
import dev.sayso.app.ui.fill
import dev.sayso.app.ui.joined
import dev.sayso.app.ui.put
import dev.sayso.core.ActivityView
import dev.sayso.core.ConversationLine
import dev.sayso.core.DeliveryState
import dev.sayso.core.SessionDetails

/** What scrolls on a session's screen. It is read from the bottom, so what a reply answers comes last. */
fun transcriptItems(details: SessionDetails): List<Item> =
    section(R.string.recent_activity, details.activity.orEmpty().asReversed().map(::call)) +
        section(R.string.last_prompt, listOfNotNull(details.task).map(::prose)) +
        section(R.string.last_message, listOfNotNull(details.lastMessage).map(::prose)) +
        section(R.string.conversation, details.conversation.map(::bubble))

private fun section(title: Int, items: List<Item>): List<Item> =
    if (items.isEmpty()) items else listOf(Item(R.layout.item_heading) { put(R.id.heading, title) }) + items

private fun prose(text: String): Item = Item(R.layout.item_prose) { put(R.id.body, text) }

private fun call(call: ActivityView): Item = Item(R.layout.item_call) {
    put(R.id.summary, call.summary)
    put(R.id.note, context.joined(call.ending, call.tool, call.age))
}

private fun bubble(message: ConversationLine): Item = Item(R.layout.item_message) {
    val mine = message.delivery != null
    val failed = message.delivery == DeliveryState.FAILED
    (this as LinearLayout).gravity = if (mine) Gravity.END else Gravity.START
    put(R.id.body, message.text).fill(if (mine) R.color.accent_soft else R.color.surface)
    put(R.id.time, context.joined(message.status, context.ago(message.unixMs)))
        .setTextColor(context.getColor(if (failed) R.color.danger else R.color.muted))
}

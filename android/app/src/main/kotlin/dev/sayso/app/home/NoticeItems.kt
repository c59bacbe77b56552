package dev.sayso.app.home

import android.content.Context
import dev.sayso.app.R
import dev.sayso.app.Snapshot
import dev.sayso.app.ui.Item
import dev.sayso.app.ui.ago
import dev.sayso.app.ui.child
import dev.sayso.app.ui.joined
import dev.sayso.app.ui.put
import dev.sayso.app.ui.visible
import dev.sayso.core.NoticeView

fun Context.noticeItems(snapshot: Snapshot): List<Item> = snapshot.notices.map(::notice).ifEmpty {
    listOf(empty(R.drawable.ic_notices, R.string.notices_empty_title, getString(R.string.notices_empty_body)))
}

private fun notice(notice: NoticeView): Item = Item(R.layout.item_notice) {
    put(R.id.title, notice.title)
    put(R.id.subtitle, context.joined(notice.hostName, context.ago(notice.unixMs)))
    put(R.id.body, notice.body)
    child(R.id.screen_frame).visible = put(R.id.screen, notice.screen).visible
}

package dev.sayso.app.home

import android.app.NotificationManager
import android.content.Intent
import android.net.Uri
import android.os.PowerManager
import android.provider.Settings
import dev.sayso.app.R
import dev.sayso.app.Snapshot
import dev.sayso.app.confirm.ConfirmActivity
import dev.sayso.app.system
import dev.sayso.app.toUri
import dev.sayso.app.ui.Item
import dev.sayso.app.ui.capitalised
import dev.sayso.app.ui.child
import dev.sayso.app.ui.countDownTo
import dev.sayso.app.ui.joined
import dev.sayso.app.ui.onTap
import dev.sayso.app.ui.put
import dev.sayso.app.ui.visible
import dev.sayso.core.CardState
import dev.sayso.core.Connection
import dev.sayso.core.InboxLine

fun HomeActivity.inboxItems(snapshot: Snapshot): List<Item> {
    if (snapshot.hosts.isEmpty()) return welcome()
    val cards = snapshot.inbox.map { card(it, snapshot.takenAt) }
    val nothing = if (snapshot.hosts.all { it.connection is Connection.Connected }) {
        empty(R.drawable.ic_allowed, R.string.inbox_empty_title, getString(R.string.inbox_empty_body))
    } else {
        empty(R.drawable.ic_hosts, R.string.inbox_unknown_title, getString(R.string.inbox_unknown_body))
    }
    // A wake-up does not say whether it is for a request or a notice, and both lead here.
    val notice = snapshot.notices.find { it.unread }?.let {
        banner(it.title, R.string.read_notice) { select(Tab.NOTICES) }
    }
    return cards + listOfNotNull(notice) + banners(snapshot) + listOfNotNull(nothing.takeIf { cards.isEmpty() })
}

private fun card(line: InboxLine, takenAt: Long): Item = Item(R.layout.item_card) {
    val card = line.card
    val sending = card.state == CardState.SENDING
    put(R.id.title, line.asker ?: card.agent)
    put(R.id.subtitle, context.joined(card.agent, card.tool, card.hostName))
    put(R.id.summary, card.summary)
    put(R.id.note, if (sending) context.getString(R.string.sending) else card.note?.capitalised())
    child(R.id.destructive).visible = card.destructive
    countDownTo(takenAt + card.expiresInMs.toLong()).visible = !sending
    onTap(R.id.card) { context.startActivity(ConfirmActivity.intent(context, card.key.toUri())) }
}

/** Whatever would make the person miss a request. */
private fun HomeActivity.banners(snapshot: Snapshot): List<Item> = buildList {
    for (host in snapshot.hosts.filter { it.connection is Connection.Down || it.connection is Connection.Revoked }) {
        add(banner(getString(R.string.host_down, host.name), R.string.see_why) { select(Tab.HOSTS) })
    }
    if (!system<NotificationManager>().areNotificationsEnabled()) {
        val settings = Intent(Settings.ACTION_APP_NOTIFICATION_SETTINGS)
            .putExtra(Settings.EXTRA_APP_PACKAGE, packageName)
        add(banner(getString(R.string.notifications_off), R.string.open_settings) { openSettings(settings) })
    }
    if (!system<PowerManager>().isIgnoringBatteryOptimizations(packageName)) {
        val exempt = Intent(Settings.ACTION_REQUEST_IGNORE_BATTERY_OPTIMIZATIONS, Uri.parse("package:$packageName"))
        add(banner(getString(R.string.battery_limited), R.string.stay_connected) { openSettings(exempt) })
    }
    snapshot.storageProblem?.let {
        add(banner(it, R.string.open_settings) { openSettings(Intent(Settings.ACTION_INTERNAL_STORAGE_SETTINGS)) })
    }
}

private fun banner(text: String, action: Int, act: () -> Unit): Item = Item(R.layout.item_banner) {
    put(R.id.body, text)
    put(R.id.action, action)
    onTap(R.id.card, act)
}

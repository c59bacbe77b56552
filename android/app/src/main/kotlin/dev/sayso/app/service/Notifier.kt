package dev.sayso.app.service

import android.app.KeyguardManager
import android.app.Notification
import android.app.NotificationChannel
import android.app.NotificationManager
import android.app.PendingIntent
import android.content.Context
import android.content.Intent
import android.os.PowerManager
import android.os.SystemClock
import dev.sayso.app.R
import dev.sayso.app.Snapshot
import dev.sayso.app.confirm.ConfirmActivity
import dev.sayso.app.home.HomeActivity
import dev.sayso.app.home.Tab
import dev.sayso.app.system
import dev.sayso.app.toUri
import dev.sayso.app.ui.joined
import dev.sayso.core.CardState
import dev.sayso.core.CardView
import dev.sayso.core.Connection

/** Android drops an app's notifications past a few dozen. The inbox has the rest. */
private const val MOST_OF_A_KIND = 10
private const val MOST_CHARS = 500

// Every other notification has the id 0 and a tag.
const val LINK_NOTIFICATION: Int = 1
private const val REFUSED_NOTIFICATION = 2

data class LinkCounts(val connected: Int, val hosts: Int) {
    constructor(snapshot: Snapshot) :
        this(snapshot.liveHosts.count { it.connection is Connection.Connected }, snapshot.liveHosts.size)
}

private enum class Channel(val label: Int, val importance: Int, val hiddenTitle: Int) {
    REQUESTS(R.string.channel_requests, NotificationManager.IMPORTANCE_HIGH, R.string.request_hidden),
    NEWS(R.string.channel_news, NotificationManager.IMPORTANCE_DEFAULT, R.string.news_hidden),
    LINK(R.string.channel_link, NotificationManager.IMPORTANCE_LOW, R.string.app_name),
}

private class Alert(
    val tag: String,
    val channel: Channel,
    val tab: Tab,
    val title: String,
    val origin: String,
    val text: String,
    val card: CardView? = null,
)

/** Makes the notifications match the requests that wait and the news that is unread. */
class Notifier(private val context: Context) {
    private val manager: NotificationManager = context.system<NotificationManager>()

    /** For each tag, whether it was posted with its content hidden. It starts with what an earlier process left. */
    private val posted: MutableMap<String, Boolean?> =
        manager.activeNotifications.mapNotNull { it.tag }.associateWithTo(mutableMapOf()) { null }

    init {
        manager.createNotificationChannels(
            Channel.entries.map { NotificationChannel(it.name, context.getString(it.label), it.importance) },
        )
    }

    fun show(snapshot: Snapshot) {
        val alerts = alerts(snapshot)
        for (tag in posted.keys - alerts.map { it.tag }.toSet()) {
            manager.cancel(tag, 0)
            posted -= tag
        }
        // A phone shows even private notifications on its lock screen unless its owner has said otherwise.
        val hidden = context.system<KeyguardManager>().isKeyguardLocked ||
            !context.system<PowerManager>().isInteractive
        val age = SystemClock.elapsedRealtime() - snapshot.takenAt
        for (alert in alerts.filter { posted[it.tag] != hidden }) {
            val swipedAway = alert.tag in posted && manager.activeNotifications.none { it.tag == alert.tag }
            if (!swipedAway) manager.notify(alert.tag, 0, build(alert, hidden, age))
            posted[alert.tag] = hidden
        }
    }

    fun linkStatus(counts: LinkCounts): Notification = builder(Channel.LINK)
        .setContentTitle(context.getString(R.string.link_status, counts.connected, counts.hosts))
        .setContentIntent(open(HomeActivity.intent(context, Tab.HOSTS)))
        .setOngoing(true)
        .setShowWhen(false)
        .build()

    fun showLinkStatus(counts: LinkCounts): Unit = manager.notify(LINK_NOTIFICATION, linkStatus(counts))

    /** Says that Android would not run the service. A tap opens the app, and an app on screen may start it. */
    fun showLinkRefused() {
        val notification = builder(Channel.NEWS)
            .setContentTitle(context.getString(R.string.link_refused_title))
            .setContentText(context.getString(R.string.link_refused_body))
            .setContentIntent(open(HomeActivity.intent(context, Tab.INBOX)))
            .setAutoCancel(true)
            .build()
        manager.notify(REFUSED_NOTIFICATION, notification)
    }

    fun cancelLinkRefused(): Unit = manager.cancel(REFUSED_NOTIFICATION)

    private fun alerts(snapshot: Snapshot): List<Alert> {
        val due = snapshot.inbox.filter { (card) -> card.state == CardState.WAITING && card.alertInMs == 0UL }
        val requests = due.takeLast(MOST_OF_A_KIND).map { (card, asker) ->
            val tag = card.key.toUri().toString()
            val origin = context.joined(card.agent, card.tool, card.hostName)
            Alert(tag, Channel.REQUESTS, Tab.INBOX, asker ?: card.agent, origin, card.summary, card)
        }
        val notices = snapshot.notices.filter { it.unread }.take(MOST_OF_A_KIND).map {
            Alert(it.id, Channel.NEWS, Tab.NOTICES, it.title, it.hostName, it.body)
        }
        val messages = snapshot.unread.take(MOST_OF_A_KIND).map { (session, message) ->
            val title = context.joined(session.name, session.place)
            Alert(message.id, Channel.NEWS, Tab.SESSIONS, title, session.hostName, message.text)
        }
        return requests + notices + messages
    }

    private fun build(alert: Alert, hidden: Boolean, age: Long): Notification {
        fun blank(): Notification.Builder =
            builder(alert.channel).setContentTitle(context.getString(alert.channel.hiddenTitle))

        // With nothing to hide it is public, so that the lock screen keeps its Deny action.
        val visibility = if (hidden) Notification.VISIBILITY_PUBLIC else Notification.VISIBILITY_PRIVATE
        val builder = blank().setVisibility(visibility).setPublicVersion(blank().build())
        if (!hidden) {
            val text = alert.text.take(MOST_CHARS)
            builder.setContentTitle(alert.title).setSubText(alert.origin).setContentText(text)
            builder.setStyle(Notification.BigTextStyle().bigText(text))
        }
        val card = alert.card ?: return builder.setContentIntent(open(HomeActivity.intent(context, alert.tab))).build()
        val deny = Intent(context, DenyReceiver::class.java).setData(card.key.toUri())
        val onDeny = PendingIntent.getBroadcast(context, 0, deny, PendingIntent.FLAG_IMMUTABLE)
        return builder
            .setContentIntent(open(ConfirmActivity.intent(context, card.key.toUri())))
            .addAction(Notification.Action.Builder(null, context.getString(R.string.deny), onDeny).build())
            // It must go with the request even if this process has been killed by then.
            .setTimeoutAfter(maxOf(card.expiresInMs.toLong() - age, 1))
            .build()
    }

    private fun builder(channel: Channel): Notification.Builder = Notification.Builder(context, channel.name)
        .setSmallIcon(R.drawable.ic_sayso)
        .setColor(context.getColor(R.color.accent))
        .setOnlyAlertOnce(true)
        // Android would otherwise turn a link in an agent's text into a button.
        .setAllowSystemGeneratedContextualActions(false)

    private fun open(intent: Intent): PendingIntent =
        PendingIntent.getActivity(context, 0, intent, PendingIntent.FLAG_IMMUTABLE)
}

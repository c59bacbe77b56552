package dev.sayso.app.home

import android.view.View
import android.widget.Switch
import android.widget.Toast
import dev.sayso.app.R
import dev.sayso.app.Snapshot
import dev.sayso.app.ui.Item
import dev.sayso.app.ui.Screen
import dev.sayso.app.ui.capitalised
import dev.sayso.app.ui.describe
import dev.sayso.app.ui.fill
import dev.sayso.app.ui.joined
import dev.sayso.app.ui.onTap
import dev.sayso.app.ui.put
import dev.sayso.app.ui.visible
import dev.sayso.core.AwayView
import dev.sayso.core.SessionLine
import dev.sayso.core.SessionState

fun Screen.sessionItems(snapshot: Snapshot): List<Item> =
    snapshot.away.map { away(it) } + snapshot.sessions.map(::session).ifEmpty {
        listOf(empty(R.drawable.ic_sessions, R.string.sessions_empty_title, getString(R.string.sessions_empty_body)))
    }

/** Fills `session_head.xml`. */
fun View.putHead(session: SessionLine) {
    val (ink, paper) = when (session.state) {
        SessionState.WAITING -> R.color.caution to R.color.caution_soft
        SessionState.IDLE -> R.color.accent to R.color.accent_soft
        SessionState.WORKING -> R.color.text to R.color.disabled
        SessionState.ENDED, null -> R.color.muted to R.color.disabled
    }
    put(R.id.state, session.status.capitalised()).apply { fill(paper) }.setTextColor(context.getColor(ink))
    put(R.id.subtitle, context.joined(session.agent, session.hostName, session.place))
}

private fun Screen.away(view: AwayView): Item = Item(R.layout.item_away) {
    put(R.id.away, getString(R.string.away_from, view.hostName))
    requireViewById<Switch>(R.id.away).apply {
        setOnCheckedChangeListener(null)
        isChecked = view.away
        isEnabled = view.canChange
        setOnCheckedChangeListener { _, wanted ->
            model.run({ setAway(view.host, wanted) }, failed = {
                Toast.makeText(context, describe(it), Toast.LENGTH_LONG).show()
                // This puts the switch back.
                model.changed()
            })
        }
    }
}

private fun session(session: SessionLine): Item = Item(R.layout.item_session) {
    put(R.id.title, session.name)
    putHead(session)
    put(R.id.body, session.headline)
    put(R.id.unread, context.getString(R.string.unread_count, session.unread.toInt())).visible = session.unread > 0u
    onTap(R.id.card) { context.startActivity(SessionActivity.intent(context, session)) }
}

package dev.sayso.app.home

import dev.sayso.app.R
import dev.sayso.app.Snapshot

enum class Tab(val button: Int, val title: Int) {
    INBOX(R.id.tab_inbox, R.string.inbox),
    SESSIONS(R.id.tab_sessions, R.string.sessions),
    NOTICES(R.id.tab_notices, R.string.notices),
    HISTORY(R.id.tab_history, R.string.history),
    HOSTS(R.id.tab_hosts, R.string.hosts),
    ;

    /** How many things here want attention. */
    fun count(snapshot: Snapshot): Int = when (this) {
        INBOX -> snapshot.cards.size
        SESSIONS -> snapshot.sessions.sumOf { it.unread.toInt() }
        NOTICES -> snapshot.notices.count { it.unread }
        HISTORY, HOSTS -> 0
    }
}

package dev.sayso.app.home

import android.content.Context
import android.content.Intent
import android.os.Bundle
import android.widget.ListView
import dev.sayso.app.R
import dev.sayso.app.Snapshot
import dev.sayso.app.confirm.ConfirmActivity
import dev.sayso.app.pair.PairActivity
import dev.sayso.app.requestUri
import dev.sayso.app.ui.Item
import dev.sayso.app.ui.ItemList
import dev.sayso.app.ui.Screen
import dev.sayso.app.ui.describe
import dev.sayso.app.ui.onTap
import dev.sayso.app.ui.put
import dev.sayso.core.AppLink
import dev.sayso.core.DeviceException
import dev.sayso.core.inspectLink

private const val TAB = "tab"

/** The lists, and the way in for every `sayso://` link. */
class HomeActivity : Screen() {
    private val list: ItemList = ItemList()
    private var tab: Tab = Tab.INBOX

    override fun onCreate(saved: Bundle?) {
        super.onCreate(saved)
        setContentView(R.layout.home)
        requireViewById<ListView>(R.id.list).apply { itemsCanFocus = true }.adapter = list
        Tab.entries.forEach { root.onTap(it.button) { select(it) } }
        when {
            saved != null -> tab = Tab.entries[saved.getInt(TAB)]
            intent.flags and Intent.FLAG_ACTIVITY_LAUNCHED_FROM_HISTORY == 0 -> follow(intent)
        }
    }

    override fun onNewIntent(intent: Intent) {
        super.onNewIntent(intent)
        follow(intent)
    }

    override fun onResume() {
        super.onResume()
        // The person may be back from a system setting that a banner asked for.
        render(model.snapshot)
    }

    override fun onSaveInstanceState(state: Bundle) {
        super.onSaveInstanceState(state)
        state.putInt(TAB, tab.ordinal)
    }

    fun select(chosen: Tab) {
        tab = chosen
        render(model.snapshot)
        requireViewById<ListView>(R.id.list).setSelection(0)
    }

    override fun render(snapshot: Snapshot) {
        setTitle(tab.title)
        for (each in Tab.entries) {
            val title = getString(each.title)
            val count = each.count(snapshot)
            val label = if (count > 0) getString(R.string.tab_with_count, title, count) else title
            root.put(each.button, label).isSelected = each == tab
        }
        list.items = items(snapshot)
        if (tab == Tab.NOTICES) model.device?.markNoticesRead()
    }

    private fun items(snapshot: Snapshot): List<Item> {
        model.failure?.let {
            return listOf(empty(R.drawable.ic_denied, R.string.cannot_start_title, describe(it).orEmpty()))
        }
        return when (tab) {
            Tab.INBOX -> inboxItems(snapshot)
            Tab.SESSIONS -> sessionItems(snapshot)
            Tab.NOTICES -> noticeItems(snapshot)
            Tab.HISTORY -> historyItems(snapshot)
            Tab.HOSTS -> hostItems(snapshot)
        }
    }

    private fun follow(intent: Intent) {
        Tab.entries.find { it.name == intent.action }?.let { tab = it }
        val text = intent.dataString ?: return
        val link = try {
            inspectLink(text)
        } catch (_: DeviceException) {
            // The pairing screen says what is wrong with it.
            null
        }
        if (link !is AppLink.Request) return startActivity(PairActivity.intent(this, text))

        tab = Tab.INBOX
        link.id?.let { startActivity(ConfirmActivity.intent(this, requestUri(it))) }
    }

    companion object {
        fun intent(context: Context, tab: Tab): Intent = Intent(context, HomeActivity::class.java).setAction(tab.name)
    }
}

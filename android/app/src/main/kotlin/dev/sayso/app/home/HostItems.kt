package dev.sayso.app.home

import android.app.AlertDialog
import android.widget.Toast
import dev.sayso.app.R
import dev.sayso.app.Snapshot
import dev.sayso.app.pair.PairActivity
import dev.sayso.app.ui.Item
import dev.sayso.app.ui.Screen
import dev.sayso.app.ui.ask
import dev.sayso.app.ui.capitalised
import dev.sayso.app.ui.describe
import dev.sayso.app.ui.fill
import dev.sayso.app.ui.onTap
import dev.sayso.app.ui.put
import dev.sayso.app.ui.visible
import dev.sayso.core.Connection
import dev.sayso.core.HostView
import dev.sayso.core.Route

fun Screen.hostItems(snapshot: Snapshot): List<Item> =
    if (snapshot.hosts.isEmpty()) welcome() else snapshot.hosts.map { host(it) } + pairButton()

private fun Screen.host(host: HostView): Item = Item(R.layout.item_host) {
    val connection = host.connection
    val revoked = connection is Connection.Revoked
    val connected = connection is Connection.Connected
    val own = model.device?.deviceFingerprint(host.id).orEmpty()
    val keys = getString(if (host.hardwareKeys) R.string.keys_hardware else R.string.keys_software, host.deviceId, own)
    val reach = getString(if (host.hasRendezvous) R.string.reach_anywhere else R.string.reach_local)

    put(R.id.title, host.name)
    put(R.id.state, labelOf(connection)).apply {
        fill(if (connected) R.color.accent_soft else R.color.caution_soft)
        setTextColor(getColor(if (connected) R.color.accent else R.color.caution))
    }
    val cause = (connection as? Connection.Down)?.cause?.capitalised()
    put(R.id.note, if (revoked) getString(R.string.revoked_detail) else cause)
    put(R.id.fingerprint, host.fingerprint)
    put(R.id.body, "$reach\n$keys")
    put(R.id.retry, if (revoked) R.string.pair_again else R.string.retry).visible = !connected
    onTap(R.id.retry) { if (revoked) startActivity(PairActivity.intent(context)) else model.device?.reconnectNow() }
    onTap(R.id.unpair) { offerToUnpair(host) }
}

private fun labelOf(connection: Connection): Int = when (connection) {
    is Connection.Connected -> when (connection.route) {
        Route.DIRECT -> R.string.connected_direct
        Route.RELAYED -> R.string.connected_relayed
    }

    is Connection.Connecting -> R.string.connecting

    is Connection.Down -> R.string.offline

    is Connection.Revoked -> R.string.revoked
}

private fun Screen.offerToUnpair(host: HostView) {
    AlertDialog.Builder(this)
        .setTitle(getString(R.string.unpair_title, host.name))
        .setMessage(getString(R.string.unpair_body, host.deviceId))
        .ask(R.string.unpair) {
            model.run({ unpair(host.id) }, failed = { Toast.makeText(this, describe(it), Toast.LENGTH_LONG).show() })
        }
}

package dev.sayso.app.home

import android.content.Context
import android.content.Intent
import android.os.Bundle
import android.widget.EditText
import android.widget.ListView
import dev.sayso.app.R
import dev.sayso.app.Snapshot
import dev.sayso.app.app
import dev.sayso.app.ui.ItemList
import dev.sayso.app.ui.Screen
import dev.sayso.app.ui.child
import dev.sayso.app.ui.onTap
import dev.sayso.app.ui.put
import dev.sayso.app.ui.visible
import dev.sayso.core.DeliveryState
import dev.sayso.core.DeviceException
import dev.sayso.core.SessionLine

private const val HOST = "host"
private const val SESSION = "session"

/** What one session is doing, and the replies to it. */
class SessionActivity : Screen() {
    private val list: ItemList = ItemList()
    private val host: String get() = checkNotNull(intent.getStringExtra(HOST))
    private val session: String get() = checkNotNull(intent.getStringExtra(SESSION))
    private val draft: EditText get() = requireViewById(R.id.draft)
    private var problem: String? = null
    private var signing: Boolean = false

    /** The id and the text of the last reply, which goes back in the box if it fails. */
    private var lastReply: Pair<String, String>? = null

    override fun onCreate(saved: Bundle?) {
        super.onCreate(saved)
        show(R.layout.session, R.string.session)
        requireViewById<ListView>(R.id.list).adapter = list
        root.onTap(R.id.send, ::send)
    }

    override fun onStart() {
        model.device?.openSession(host, session)
        super.onStart()
    }

    override fun onStop() {
        model.device?.closeSession(host, session)
        super.onStop()
    }

    override fun onDestroy() {
        if (signing) app.presence.dismiss()
        super.onDestroy()
    }

    override fun render(snapshot: Snapshot) {
        val details = model.device?.sessionDetails(host, session)
        root.child(R.id.head).visible = details != null
        root.child(R.id.reply_box).visible = details?.line?.takesReplies == true
        root.child(R.id.send).isEnabled = !signing
        root.put(R.id.reply_note, details?.line?.replyNote ?: getString(R.string.session_unknown))
        root.put(R.id.note, problem)
        list.items = details?.let(::transcriptItems).orEmpty()
        if (details == null) return

        title = details.line.name
        root.putHead(details.line)
        lastReply?.let { (id, text) ->
            if (details.conversation.any { it.id == id && it.delivery == DeliveryState.FAILED }) {
                lastReply = null
                if (draft.text.isEmpty()) draft.append(text)
            }
        }
        model.device?.markMessagesRead(host, session)
    }

    private fun send() {
        val text = draft.text.toString()
        signing = true
        problem = null
        render(model.snapshot)
        model.run({ reply(host, session, text) }, failed = ::signed) { id ->
            lastReply = id to text
            if (draft.text.toString() == text) draft.text.clear()
            signed(null)
            requireViewById<ListView>(R.id.list).setSelection(list.count - 1)
        }
    }

    private fun signed(error: DeviceException?) {
        signing = false
        if (isDestroyed) return
        problem = error?.let { explainSigning(it, host) }
        render(model.snapshot)
    }

    companion object {
        fun intent(context: Context, session: SessionLine): Intent =
            Intent(context, SessionActivity::class.java).putExtra(HOST, session.host).putExtra(SESSION, session.id)
    }
}

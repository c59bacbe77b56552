package dev.sayso.app.confirm

import android.app.AlertDialog
import android.content.Context
import android.content.Intent
import android.net.Uri
import android.os.Bundle
import android.os.SystemClock
import android.view.View
import android.widget.Button
import dev.sayso.app.R
import dev.sayso.app.Search
import dev.sayso.app.Snapshot
import dev.sayso.app.app
import dev.sayso.app.ui.Ending
import dev.sayso.app.ui.Screen
import dev.sayso.app.ui.ask
import dev.sayso.app.ui.askForText
import dev.sayso.app.ui.capitalised
import dev.sayso.app.ui.child
import dev.sayso.app.ui.countDownTo
import dev.sayso.app.ui.endingOf
import dev.sayso.app.ui.fill
import dev.sayso.app.ui.onTap
import dev.sayso.app.ui.put
import dev.sayso.app.ui.putIcon
import dev.sayso.app.ui.visible
import dev.sayso.core.CardKey
import dev.sayso.core.CardState
import dev.sayso.core.Confirm
import dev.sayso.core.ConfirmDetails
import dev.sayso.core.ConfirmStatus
import dev.sayso.core.DeviceException
import dev.sayso.core.HistoryEntry
import dev.sayso.core.Kind
import dev.sayso.core.Outcome
import dev.sayso.core.Scope

private const val PATIENCE_MS = 20_000L

/** Shows one request, whole, and takes the answer. The Rust model decides when a button may be used. */
class ConfirmActivity : Screen() {
    private val redraw: Runnable = Runnable(::draw)
    private val search: Search by lazy { Search(model, intent, ::found, ::missing) }
    private var host: String? = null
    private var body: Body? = null
    private var dialog: AlertDialog? = null
    private var problem: String? = null
    private var signing: Boolean = false

    /** One of this screen's own dialogs closing is no new appearance. */
    private var dialogHadFocus: Boolean = false

    override fun onCreate(saved: Bundle?) {
        super.onCreate(saved)
        window.setHideOverlayWindows(true)
        show(R.layout.confirm, R.string.request)
        root.onTap(R.id.done, ::finish)
        drawFooter(R.string.searching, null, busy = true)
        search.start(PATIENCE_MS)
    }

    override fun onWindowFocusChanged(focused: Boolean) {
        super.onWindowFocusChanged(focused)
        if (focused && !dialogHadFocus) body?.confirm?.appeared()
        dialogHadFocus = !focused && dialog?.isShowing == true
        draw()
    }

    override fun onDestroy() {
        if (signing) app.presence.dismiss()
        search.cancel()
        dialog?.dismiss()
        root.removeCallbacks(redraw)
        super.onDestroy()
    }

    override fun render(snapshot: Snapshot): Unit = draw()

    private fun found(card: CardKey) {
        host = card.host
        model.run({ openCard(card) }, failed = { drawEnding(endingOf(null, false), null) }, done = ::open)
    }

    private fun missing(ended: HistoryEntry?) {
        if (ended == null) {
            val unknown = Ending(R.string.not_found, R.drawable.ic_withdrawn, R.color.muted)
            drawEnding(unknown, getString(R.string.not_found_detail))
        } else {
            drawEnding(endingOf(ended.outcome, ended.decidedHere), detailOf(ended.outcome, ended.ran, ended.summary))
        }
    }

    private fun open(confirm: Confirm) {
        // The list reports from inside its layout pass, where no other view may change.
        val body = Body(requireViewById(R.id.list), confirm) { root.post(redraw) }
        val details = body.details
        this.body = body
        setTitle(titleOf(details.kind))
        val approve = requireViewById<Button>(R.id.approve)
        if (details.questions.isNotEmpty()) approve.setText(R.string.send_answers)
        if (details.destructive) {
            approve.fill(R.color.button_danger)
            approve.setTextColor(getColorStateList(R.color.label_on_danger))
        }
        root.child(R.id.approve_session).visible = grants(details).isNotEmpty()
        root.child(R.id.approve_always).visible = confirm.alwaysRule() != null
        root.onTap(R.id.approve_always) { offerRule(confirm) }
        root.onTap(R.id.read_on, body::readOn)
        root.onTap(R.id.approve) { approve(body, Scope.ONCE) }
        root.onTap(R.id.approve_session) { offerGrants(body) }
        root.onTap(R.id.deny) { answer { confirm.deny("") } }
        root.onTap(R.id.deny_with_reason) {
            dialog = askForText(R.string.reason_title, R.string.deny, "") { reason -> answer { confirm.deny(reason) } }
        }
        confirm.appeared()
        draw()
    }

    private fun draw() {
        val body = body ?: return
        val status = body.confirm.status()
        val waiting = status.state == CardState.WAITING
        root.countDownTo(SystemClock.elapsedRealtime() + status.expiresInMs.toLong()).visible = waiting
        root.removeCallbacks(redraw)
        if (status.settlesInMs > 0u) root.postDelayed(redraw, status.settlesInMs.toLong())
        if (waiting) return drawActions(body, status)

        if (signing && status.state != CardState.SENDING) app.presence.dismiss()
        dialog?.dismiss()
        drawResult(status)
    }

    private fun drawActions(body: Body, status: ConfirmStatus) {
        root.child(R.id.actions).visible = true
        root.child(R.id.result).visible = false
        val offline = getString(R.string.link_down).takeUnless { status.connected }
        root.put(R.id.note, problem ?: status.note?.capitalised() ?: offline)
        val unseen = status.unseenRows.toInt()
        root.put(R.id.read_on, resources.getQuantityString(R.plurals.read_on, unseen, unseen)).visibility = when {
            unseen == 0 -> View.GONE

            body.measured -> View.VISIBLE

            // It holds its place from the start, or the rows that it comes to cover would count as shown.
            else -> View.INVISIBLE
        }
        for (id in listOf(R.id.approve, R.id.approve_session, R.id.approve_always)) {
            root.child(id).isEnabled = status.canApprove && body.form.complete && !signing
        }
        for (id in listOf(R.id.deny, R.id.deny_with_reason)) root.child(id).isEnabled = status.canDeny && !signing
    }

    private fun drawResult(status: ConfirmStatus) {
        if (status.state == CardState.SENDING) {
            return drawFooter(R.string.sending, getString(R.string.sending_detail), busy = true)
        }
        val outcome = if (status.state == CardState.EXPIRED) Outcome.EXPIRED else status.outcome
        val ending = endingOf(outcome, decidedHere = status.state == CardState.CONFIRMED)
        drawEnding(ending, detailOf(outcome, status.ran, status.note?.capitalised()))
    }

    private fun detailOf(outcome: Outcome?, ran: Boolean, otherwise: String?): String? =
        if (ran && outcome == Outcome.DENIED) getString(R.string.ran_anyway) else otherwise

    private fun drawEnding(ending: Ending, detail: String?) {
        root.putIcon(ending)
        drawFooter(ending.title, detail, busy = false)
    }

    private fun drawFooter(title: Int, detail: String?, busy: Boolean) {
        root.child(R.id.actions).visible = false
        root.child(R.id.result).visible = true
        root.child(R.id.progress).visible = busy
        root.child(R.id.icon).visible = !busy
        root.put(R.id.result_title, title)
        root.put(R.id.result_detail, detail)
    }

    /** The narrower one first. */
    private fun grants(details: ConfirmDetails): List<Pair<Scope, String>> = listOfNotNull(
        details.exactTerms?.let { Scope.EXACT to it },
        details.sessionTerms?.let { Scope.SESSION to it },
    )

    private fun offerGrants(body: Body) {
        val grants = grants(body.details)
        var chosen = 0
        dialog = AlertDialog.Builder(this)
            .setTitle(R.string.session_title)
            .setSingleChoiceItems(grants.map { it.second }.toTypedArray(), chosen) { _, index -> chosen = index }
            .ask(R.string.approve) { approve(body, grants[chosen].first) }
    }

    private fun offerRule(confirm: Confirm) {
        dialog = AlertDialog.Builder(this)
            .setTitle(R.string.always_title)
            .setMessage(getString(R.string.always_detail, confirm.alwaysRule()))
            .ask(R.string.approve) { answer { confirm.approveAlways() } }
    }

    private fun approve(body: Body, scope: Scope) {
        val answers = body.form.answers
        answer { body.confirm.approve(scope, answers) }
    }

    private fun answer(sign: () -> Unit) {
        signing = true
        problem = null
        draw()
        model.run({ sign() }, failed = ::answered, done = { answered(null) })
    }

    private fun answered(error: DeviceException?) {
        signing = false
        if (isDestroyed) return
        problem = error?.let { explainSigning(it, host) }
        draw()
    }

    private fun titleOf(kind: Kind): Int = when (kind) {
        Kind.SHELL -> R.string.ask_shell
        Kind.WRITE -> R.string.ask_write
        Kind.EDIT, Kind.PATCH -> R.string.ask_edit
        Kind.PLAN -> R.string.ask_plan
        Kind.QUESTIONS -> R.string.ask_questions
        Kind.PAIRING -> R.string.ask_pairing
        Kind.OTHER -> R.string.ask_other
    }

    companion object {
        fun intent(context: Context, request: Uri): Intent =
            Intent(context, ConfirmActivity::class.java).setData(request)
    }
}

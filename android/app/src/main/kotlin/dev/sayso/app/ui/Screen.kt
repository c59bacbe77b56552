package dev.sayso.app.ui

import android.app.Activity
import android.app.AlertDialog
import android.content.ActivityNotFoundException
import android.content.Intent
import android.provider.Settings
import android.view.View
import android.widget.TextView
import android.widget.Toast
import dev.sayso.app.Model
import dev.sayso.app.R
import dev.sayso.app.Snapshot
import dev.sayso.app.app
import dev.sayso.app.pair.PairActivity
import dev.sayso.app.service.LinkService
import dev.sayso.core.DeviceException

private const val REDRAW_EVERY_MS = 5000L

/** An activity that draws itself again whenever the device changes. */
abstract class Screen : Activity() {
    private val observer: (Snapshot) -> Unit = ::render
    private val ticker: Runnable = Runnable(::tick)
    val model: Model get() = app.model
    val root: View get() = window.decorView

    protected abstract fun render(snapshot: Snapshot)

    override fun onStart() {
        super.onStart()
        model.observe(observer)
        tick()
    }

    override fun onResume() {
        super.onResume()
        model.device?.reconnectNow()
        LinkService.startIfPaired(this)
    }

    override fun onStop() {
        root.removeCallbacks(ticker)
        model.forget(observer)
        super.onStop()
    }

    /** The device does not count the passing of an age, such as "working for 5m", as a change. */
    private fun tick() {
        model.changed()
        root.postDelayed(ticker, REDRAW_EVERY_MS)
    }

    /** For a layout that includes the bar. */
    protected fun show(layout: Int, title: Int) {
        setContentView(layout)
        setTitle(title)
        root.onTap(R.id.back, ::finish)
    }

    override fun onTitleChanged(title: CharSequence?, color: Int) {
        super.onTitleChanged(title, color)
        findViewById<TextView>(R.id.title)?.text = title
    }

    /** A phone's maker may leave out any page of the settings. */
    fun openSettings(page: Intent) {
        try {
            startActivity(page)
        } catch (_: ActivityNotFoundException) {
            Toast.makeText(this, R.string.no_settings_page, Toast.LENGTH_LONG).show()
        }
    }

    /** Why the approval key of [host] did not sign. Null if a dialog says it, or the person cancelled. */
    protected fun explainSigning(error: DeviceException, host: String?): String? {
        when (error) {
            is DeviceException.NoBiometrics -> offerScreenLock()
            is DeviceException.KeyInvalidated -> offerToPairAgain(host)
            else -> return describe(error)
        }
        return null
    }

    private fun offerToPairAgain(host: String?) {
        val deviceId = model.snapshot.hosts.find { it.id == host }?.deviceId ?: return
        AlertDialog.Builder(this)
            .setTitle(R.string.invalidated_title)
            .setMessage(getString(R.string.invalidated_body, deviceId))
            .ask(R.string.pair_again) { startActivity(PairActivity.intent(this)) }
    }

    protected fun offerScreenLock() {
        AlertDialog.Builder(this)
            .setTitle(R.string.no_lock_title)
            .setMessage(R.string.no_lock_body)
            .ask(R.string.open_settings) { openSettings(Intent(Settings.ACTION_SECURITY_SETTINGS)) }
    }
}

package dev.sayso.app.rig

import android.app.Activity
import android.app.AlertDialog
import android.app.Notification
import android.graphics.Bitmap
import android.graphics.Canvas
import android.graphics.Rect
import android.os.Build
import android.os.Looper
import android.os.SystemClock
import android.view.MotionEvent
import android.view.View
import android.view.ViewGroup
import android.widget.TextView
import org.robolectric.Shadows.shadowOf
import org.robolectric.shadows.ShadowAlertDialog
import java.time.Duration

private val STEP = Duration.ofMillis(20)
private val PATIENCE = Duration.ofSeconds(90)

fun idle() = shadowOf(Looper.getMainLooper()).idleFor(STEP)

/** Lets Android's clock run along with the real one, which Rust and the daemon use. */
fun until(what: String, seen: () -> Any = { "" }, condition: () -> Boolean) {
    val deadline = System.nanoTime() + PATIENCE.toNanos()
    idle()
    while (!condition()) {
        check(System.nanoTime() < deadline) { "gave up waiting until $what ${seen()}" }
        Thread.sleep(STEP.toMillis())
        idle()
    }
}

fun View.shownViews(): List<View> = when {
    visibility != View.VISIBLE -> emptyList()
    this is ViewGroup -> listOf(this) + (0 until childCount).flatMap { getChildAt(it).shownViews() }
    else -> listOf(this)
}

fun View.texts() = shownViews().filterIsInstance<TextView>().map { it.text.toString() }

/** Waits for the first view whose text holds [words]. */
fun View.see(words: String): TextView {
    fun find() = shownViews().filterIsInstance<TextView>().filter { words in it.text }.minByOrNull { it.length() }
    until("\"$words\" is among", ::texts) { find() != null }
    return find()!!
}

/** A finger on the middle of [target], sent through the window as the system would send it. */
fun touch(target: View, flags: Int = 0) {
    until("it is laid out") { target.isLaidOut && !target.rootView.isLayoutRequested }
    target.requestRectangleOnScreen(Rect(0, 0, target.width, target.height), true)
    val (left, top) = IntArray(2).also(target::getLocationInWindow)
    val pointer = MotionEvent.PointerProperties().apply { id = 0 }
    val place = MotionEvent.PointerCoords().apply {
        x = left + target.width / 2f
        y = top + target.height / 2f
    }
    val (pointers, places) = arrayOf(pointer) to arrayOf(place)
    for (action in listOf(MotionEvent.ACTION_DOWN, MotionEvent.ACTION_UP)) {
        val now = SystemClock.uptimeMillis()
        val event = MotionEvent.obtain(now, now, action, 1, pointers, places, 0, 0, 1f, 1f, 0, 0, 0, flags)
        target.rootView.dispatchTouchEvent(event)
    }
    idle()
}

fun View.tap(words: String) {
    until("\"$words\" takes taps", ::texts) { see(words).run { isEnabled && !rootView.isLayoutRequested } }
    touch(see(words))
}

val Activity.ui: View get() = window.decorView

fun Notification.words() =
    listOf(Notification.EXTRA_TITLE, Notification.EXTRA_SUB_TEXT, Notification.EXTRA_TEXT, Notification.EXTRA_BIG_TEXT)
        .mapNotNull { extras.getCharSequence(it)?.toString() }
        .distinct()

fun dialog(): View {
    fun latest(): AlertDialog? = ShadowAlertDialog.getLatestAlertDialog()
    until("a dialog is up") { latest()?.isShowing == true }
    return latest()!!.window!!.decorView
}

/** Draws the real views to target/android/screens/LEVEL, and checks that a screen reader can name each control. */
fun View.photograph(name: String) {
    shadowOf(Looper.getMainLooper()).idleFor(Duration.ofMillis(500))
    jumpDrawablesToCurrentState()
    val controls = shownViews().filter { it.hasOnClickListeners() }
    val unnamed = controls.filter { it.contentDescription.isNullOrEmpty() && it.texts().all(String::isEmpty) }
    check(unnamed.isEmpty()) { "$name has controls without a name: $unnamed" }

    val bitmap = Bitmap.createBitmap(width, height, Bitmap.Config.ARGB_8888)
    draw(Canvas(bitmap))
    val folder = repository.resolve("target/android/screens/${Build.VERSION.SDK_INT}").apply { mkdirs() }
    folder.resolve("$name.png").outputStream().use { bitmap.compress(Bitmap.CompressFormat.PNG, 100, it) }
}

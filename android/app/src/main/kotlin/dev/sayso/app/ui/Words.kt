package dev.sayso.app.ui

import android.content.Context
import android.text.format.DateUtils
import dev.sayso.app.R
import dev.sayso.core.DeviceException
import dev.sayso.core.Outcome

/** How a request ended, as the confirm screen and the history both show it. */
class Ending(val title: Int, val icon: Int, val color: Int)

fun endingOf(outcome: Outcome?, decidedHere: Boolean): Ending = when (outcome) {
    Outcome.ALLOWED ->
        Ending(if (decidedHere) R.string.allowed else R.string.allowed_elsewhere, R.drawable.ic_allowed, R.color.accent)

    Outcome.DENIED ->
        Ending(if (decidedHere) R.string.denied else R.string.denied_elsewhere, R.drawable.ic_denied, R.color.danger)

    Outcome.EXPIRED -> Ending(R.string.expired, R.drawable.ic_history, R.color.muted)

    Outcome.CANCELLED -> Ending(R.string.withdrawn, R.drawable.ic_withdrawn, R.color.muted)

    Outcome.ANSWERED_ELSEWHERE -> Ending(R.string.answered_elsewhere, R.drawable.ic_hosts, R.color.muted)

    null -> Ending(R.string.no_longer_waiting, R.drawable.ic_withdrawn, R.color.muted)
}

/** Null if the person cancelled, which needs no words. */
fun Context.describe(error: DeviceException): String? = when (error) {
    is DeviceException.BadLink -> error.reason.capitalised()
    is DeviceException.Unreachable -> error.reason.capitalised()
    is DeviceException.Refused -> error.reason.capitalised()
    is DeviceException.Invalid -> error.reason.capitalised()
    is DeviceException.Storage -> error.reason
    is DeviceException.KeyFailed -> getString(R.string.key_failed, error.reason)
    is DeviceException.KeyInvalidated -> getString(R.string.invalidated_title)
    is DeviceException.NoBiometrics -> getString(R.string.no_lock_body)
    is DeviceException.NotRead -> getString(R.string.not_read)
    is DeviceException.NotWaiting -> getString(R.string.not_waiting)
    is DeviceException.Cancelled -> null
}

fun String.capitalised(): String = replaceFirstChar(Char::titlecase)

fun Context.joined(vararg parts: String?): String =
    parts.filterNot { it.isNullOrEmpty() }.reduceOrNull { all, part -> getString(R.string.joined, all, part) }.orEmpty()

fun Context.ago(unixMs: ULong): String {
    val now = System.currentTimeMillis()
    val then = unixMs.toLong()
    if (now - then < DateUtils.MINUTE_IN_MILLIS) return getString(R.string.just_now)
    return DateUtils.getRelativeTimeSpanString(
        then,
        now,
        DateUtils.MINUTE_IN_MILLIS,
        DateUtils.FORMAT_ABBREV_ALL,
    ).toString()
}

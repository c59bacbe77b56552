package dev.sayso.app

import android.app.AlarmManager
import android.app.ForegroundServiceStartNotAllowedException
import android.app.Notification
import android.app.NotificationManager
import android.app.Service
import android.content.ContextWrapper
import android.content.Intent
import android.net.ConnectivityManager
import android.os.Build
import dev.sayso.app.rig.MainFlow
import dev.sayso.app.rig.PhoneTest
import dev.sayso.app.rig.idle
import dev.sayso.app.rig.photograph
import dev.sayso.app.rig.see
import dev.sayso.app.rig.tap
import dev.sayso.app.rig.ui
import dev.sayso.app.rig.until
import dev.sayso.app.rig.words
import dev.sayso.app.service.BootReceiver
import dev.sayso.app.service.LinkService
import org.junit.Assert.assertEquals
import org.junit.Assert.assertNull
import org.junit.Assert.assertTrue
import org.junit.Test
import org.junit.experimental.categories.Category
import org.robolectric.Robolectric
import org.robolectric.Shadows.shadowOf
import org.robolectric.shadows.ShadowNetwork
import org.robolectric.shadows.ShadowPowerManager
import org.robolectric.shadows.ShadowToast
import java.time.Duration

@Category(MainFlow::class)
class BackgroundTest : PhoneTest() {
    private fun requests() = ringing("REQUESTS")

    private fun aboutTheLink() =
        app.system<NotificationManager>().activeNotifications.filter { it.tag == null }.map { it.notification }

    private fun titles() = aboutTheLink().map { it.words().first() }

    private fun service() = Robolectric.buildService(LinkService::class.java).create().startCommand(0, 1).get()

    private fun broadcast(action: String) {
        app.sendBroadcast(Intent(action))
        idle()
    }

    @Test
    fun aNotificationHidesItsContentWhenLockedAndCanDeny() {
        val asking = paired().ask("secret")
        service()
        until("it rings") { requests().isNotEmpty() }
        assertTrue("touch secret" in requests().single().words())
        launch(shadowOf(requests().single().contentIntent).savedIntent).ui.see("touch secret")

        keyguard.setKeyguardLocked(true)
        broadcast(Intent.ACTION_SCREEN_OFF)
        assertEquals(listOf("An agent is waiting for you"), requests().single().words())

        requests().single().actions.single { it.title == "Deny" }.actionIntent.send()
        assertEquals(77, asking.status())
        until("it goes away") { requests().isEmpty() }
    }

    @Test
    fun aNotificationThatOutlivedItsProcessStillOpensAndDenies() {
        val asking = paired().ask("secret")
        until("it rings") { requests().isNotEmpty() }
        val notification = requests().single()

        killProcess()
        launch(shadowOf(notification.contentIntent).savedIntent).ui.see("touch secret")
        killProcess()
        notification.actions.single().actionIntent.send()
        assertEquals(77, asking.status())
    }

    @Test
    fun aCardBehindTheAgentsOwnDialogIsListedButDoesNotRingYet() {
        val host = paired("[policy]\nnotify_after = \"5m\"")
        service()
        host.environment["CLAUDE_CODE_ENTRYPOINT"] = "cli"
        host.hook("Bash", mapOf("command" to "make"))
        home().ui.see("make")
        assertEquals(emptyList<Notification>(), requests())
        assertTrue(ShadowPowerManager.getLatestWakeLock().isHeld)
    }

    @Test
    fun anAlarmWakesThePhoneToCheckItsLinksWithOrWithoutTheBatteryExemption() {
        exemptFromBatterySaving(false)
        paired()
        service()
        val alarms = shadowOf(app.system<AlarmManager>())
        fun exact() = alarms.scheduledAlarms.single().windowLengthMs == 0L
        assertEquals(Build.VERSION.SDK_INT >= Build.VERSION_CODES.UPSIDE_DOWN_CAKE, exact())

        exemptFromBatterySaving(true)
        alarms.fireAlarm(alarms.scheduledAlarms.single())
        idle()
        assertTrue(ShadowPowerManager.getLatestWakeLock().isHeld)
        assertEquals(AlarmManager.ELAPSED_REALTIME_WAKEUP to true, alarms.scheduledAlarms.single().getType() to exact())
    }

    @Test
    fun aRestartThatAndroidRefusesEndsTheServiceAndAsksForATap() {
        paired()
        val restarted = Robolectric.buildService(LinkService::class.java)
        shadowOf(restarted.get()).setThrowInStartForeground(ForegroundServiceStartNotAllowedException("background"))
        assertEquals(Service.START_NOT_STICKY, restarted.create().get().onStartCommand(null, 0, 1))
        assertTrue(shadowOf(restarted.get()).isStoppedBySelf)
        restarted.destroy()
        assertEquals(listOf("Requests cannot reach you"), titles())

        shadowOf(app).clearStartedServices()
        launch(shadowOf(aboutTheLink().single().contentIntent).savedIntent)
        assertEquals(LinkService::class.java.name, shadowOf(app).nextStartedService.component?.className)
        service()
        assertEquals(listOf("Hosts connected: 1 of 1"), titles())
    }

    @Test
    fun aStartThatAndroidRefusesAsksForATap() {
        paired()
        val restricted = object : ContextWrapper(app) {
            override fun startForegroundService(service: Intent) = throw ForegroundServiceStartNotAllowedException("")
        }
        BootReceiver().onReceive(restricted, Intent(Intent.ACTION_BOOT_COMPLETED))
        assertEquals(listOf("Requests cannot reach you"), titles())
    }

    @Test
    fun aPhoneThatLacksASettingsPageSaysSo() {
        exemptFromBatterySaving(false)
        paired()
        val inbox = home().ui
        shadowOf(app).checkActivities(true)
        inbox.tap("Let sayso stay connected")
        assertEquals(app.getString(R.string.no_settings_page), ShadowToast.getTextOfLatestToast())
    }

    @Test
    fun theServiceRunsAfterABootOnlyWhileAHostIsPaired() {
        broadcast(Intent.ACTION_BOOT_COMPLETED)
        assertNull(shadowOf(app).nextStartedService)

        val host = paired()
        shadowOf(app).clearStartedServices()
        broadcast(Intent.ACTION_BOOT_COMPLETED)
        assertEquals(LinkService::class.java.name, shadowOf(app).nextStartedService.component?.className)

        val service = shadowOf(service())
        assertEquals(listOf("Hosts connected: 1 of 1"), service.lastForegroundNotification.words())
        // Android may refuse a later call, made from the background.
        service.setThrowInStartForeground(ForegroundServiceStartNotAllowedException("background"))
        host.sayso("daemon", "stop")
        until("it says so") { titles() == listOf("Hosts connected: 0 of 1") }
        host.sayso("daemon", "start")
        shadowOf(app.system<ConnectivityManager>()).networkCallbacks.single()
            .onAvailable(ShadowNetwork.newInstance(2))
        untilConnected()

        app.model.device!!.unpair(app.model.snapshot.hosts.single().id)
        until("it stops") { service.isStoppedBySelf }
    }

    @Test
    fun aWakeUpLinkOpensItsRequestOrElseTheInbox() {
        val host = paired()
        host.ask("first")
        tapLink("sayso://request").ui.see("touch first")
        assertNull(shadowOf(app).nextStartedActivity)

        val first = host.pendingIds()
        host.ask("second")
        until("both wait") { host.pendingIds().size == 2 }
        val second = (host.pendingIds() - first.toSet()).single()
        killProcess()
        tapLink("sayso://request?id=$second")
        opened().ui.see("touch second")
    }

    @Test
    fun aWakeUpLinkThatComesTooLateSaysWhatHappened() {
        val host = paired()
        host.ask("late")
        home().ui.see("touch late")
        val id = host.pendingIds().single()
        host.sayso("deny", id)
        tapLink("sayso://request?id=$id")
        opened().ui.see("Denied elsewhere")

        tapLink("sayso://request?id=000000")
        val screen = opened().ui.apply { see("Looking for the request") }
        shadowOf(app.mainLooper).idleFor(Duration.ofSeconds(20))
        screen.apply { see("its host cannot be reached") }.photograph("confirm-not-found")
    }
}

package dev.sayso.app

import dev.sayso.app.rig.MainFlow
import dev.sayso.app.rig.PhoneTest
import dev.sayso.app.rig.photograph
import dev.sayso.app.rig.see
import dev.sayso.app.rig.tap
import dev.sayso.app.rig.ui
import dev.sayso.app.rig.until
import dev.sayso.app.rig.words
import org.junit.Assert.assertEquals
import org.junit.Test
import org.junit.experimental.categories.Category
import org.robolectric.Shadows.shadowOf

class NoticesTest : PhoneTest() {
    private fun news() = ringing("NEWS")

    @Test
    fun aNewDeviceIsApprovedHereAndThenAnnounced() {
        val host = paired()
        val second = host.start("remote", "pair", host.link(), "--name", "Tablet")
        val screen = confirm("Tablet")
        screen.see("Pair another device?")
        screen.tap("Approve once")
        presentFinger()
        second.succeed()

        until("the notice rings") {
            news().isNotEmpty() &&
                app.model.snapshot.notices.any { "Tablet" in it.title + it.body }
        }
        home().ui.apply { tap("Notices") }.apply { see("Tablet") }.photograph("notices")
        until("it has been read") { news().isEmpty() }
    }

    @Test
    @Category(MainFlow::class)
    fun aFinishedSessionRingsInAnAppThatAWakeUpHasJustStarted() {
        val host = paired()
        killProcess()
        host.sayso("away")
        host.event("Stop", "session_title" to "fix-login", "last_assistant_message" to "All 212 pass.").succeed()

        val inbox = tapLink("sayso://request").ui
        until("it rings") { news().isNotEmpty() }
        assertEquals(listOf("fix-login has finished", "laptop", "In shop\nAll 212 pass."), news().single().words())
        inbox.apply { see("fix-login has finished") }.photograph("inbox-notice")

        keyguard.setKeyguardLocked(true)
        app.notifier.show(app.model.snapshot)
        assertEquals(listOf("There is a new message"), news().single().words())

        launch(shadowOf(news().single().contentIntent).savedIntent).ui.see("All 212 pass.")
        until("it has been read") { news().isEmpty() }
    }
}

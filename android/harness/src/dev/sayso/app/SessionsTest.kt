package dev.sayso.app

import android.hardware.biometrics.BiometricPrompt
import android.text.Spanned
import android.view.View
import android.widget.EditText
import android.widget.ListView
import android.widget.Switch
import dev.sayso.app.home.SessionActivity
import dev.sayso.app.rig.MainFlow
import dev.sayso.app.rig.PhoneTest
import dev.sayso.app.rig.dialog
import dev.sayso.app.rig.photograph
import dev.sayso.app.rig.see
import dev.sayso.app.rig.tap
import dev.sayso.app.rig.touch
import dev.sayso.app.rig.ui
import dev.sayso.app.rig.until
import dev.sayso.app.rig.words
import org.json.JSONObject
import org.junit.Assert.assertEquals
import org.junit.Assert.assertFalse
import org.junit.Assert.assertTrue
import org.junit.Test
import org.junit.experimental.categories.Category
import org.robolectric.RuntimeEnvironment
import org.robolectric.shadows.ShadowBiometricPrompt

class SessionsTest : PhoneTest() {
    private fun sessions() = home().ui.apply { tap("Sessions") }

    private fun session(words: String) = sessions().tap(words).let { opened().ui }

    private val View.draft get() = requireViewById<EditText>(R.id.draft)

    private fun View.send(text: String? = null) {
        val button = requireViewById<View>(R.id.send)
        until("it takes a reply") { button.isShown && button.isEnabled }
        text?.let { draft.setText(it) }
        touch(button)
    }

    @Test
    fun twoSessionsInOneRepositoryAreToldApart() {
        val host = paired()
        host.enterRepository("shop")
        host.instruct("fix-login", "Find out why the login form loses its state.")
        host.instruct("add-tax", "Add sales tax to the total.", "session_id" to "s2")
        val said = "last_assistant_message" to "The changelog now covers 2.4. Shall I tag the release?"
        host.event("Stop", said, "session_id" to "s3", agent = "codex").succeed()
        host.hook("Bash", mapOf("command" to "npm test"))

        val asker = "fix-login · shop (main)"
        until("it rings") { ringing("REQUESTS").isNotEmpty() }
        assertEquals(listOf(asker, "claude · Bash · laptop", "npm test"), ringing("REQUESTS").single().words())
        val list = sessions()
        val order = listOf("Waiting for", "Idle for", "Working for").map { words ->
            IntArray(2).also(list.see(words)::getLocationInWindow)[1]
        }
        assertEquals(order.sorted(), order)
        list.photograph("sessions")

        confirm(asker).apply { see(asker) }.apply { tap("Deny") }.see("Denied")
        home().ui.apply { tap("History") }.apply { see("Just now") }.see(asker)

        val screen = session("fix-login")
        listOf("npm test", "loses its state", "sayso harness run").forEach(screen::see)
        assertFalse(screen.draft.isShown)
        screen.photograph("session-no-reply")
    }

    @Test
    @Category(MainFlow::class)
    fun aSignedReplyReachesAStopHookThatWaitsWhileAway() {
        val host = paired()
        host.enterRepository("shop")
        val list = sessions()
        list.tap("Away from laptop")
        until("the host confirms it") { app.model.snapshot.away.single().away }
        host.event("UserPromptSubmit", "prompt" to "Update the changelog.", agent = "codex").succeed()
        for (command in listOf("git log --oneline", "cat CHANGELOG.md")) {
            val call = arrayOf("tool_name" to "Bash", "tool_input" to mapOf("command" to command))
            host.event("PreToolUse", *call, agent = "codex").succeed()
        }
        val hook = host.event("Stop", "last_assistant_message" to "It now covers 2.4. Shall I tag it?", agent = "codex")

        val screen = session("Shall I tag it?")
        screen.send("Yes, tag it.")
        assertTrue(prompt().description.toString().endsWith(": Yes, tag it."))
        ShadowBiometricPrompt.authenticateCurrentSessionWithError(BiometricPrompt.BIOMETRIC_ERROR_USER_CANCELED, "")
        screen.send()
        assertEquals("Yes, tag it." to true, screen.draft.text.toString() to hook.process.isAlive)
        presentFinger()
        assertEquals("Yes, tag it.", JSONObject(hook.succeed()).getString("reason"))
        listOf("Sent: handed to the agent by its stop hook", "cat CHANGELOG.md").forEach(screen::see)
        until("the box is empty") { screen.draft.text.isEmpty() }
        screen.photograph("session")

        val away = list.see("Away from laptop") as Switch
        assertTrue(away.isChecked)
        host.sayso("back")
        until("the switch follows the host") { !(list.see("Away from laptop") as Switch).isChecked }
    }

    @Test
    fun aReplyThatFailsKeepsItsText() {
        val host = paired()
        host.sayso("away")
        host.event("UserPromptSubmit", "prompt" to "Add tax.", agent = "codex").succeed()
        val screen = session("Add tax.")
        screen.send("Then test it.")
        presentFinger()
        screen.see("Queued")
        until("the box is empty") { screen.draft.text.isEmpty() }

        host.sayso("daemon", "stop")
        screen.see("needs the link")
        host.sayso("daemon", "start")
        screen.see("Failed")
        assertEquals("Then test it.", screen.draft.text.toString())

        keystore.newFingerEnrolled = true
        screen.send()
        dialog().see("sayso devices revoke")
        assertEquals("Then test it.", screen.draft.text.toString())
        screen.photograph("session-failed")
    }

    @Test
    fun anAgentsTextStaysTextAndLeavesRoomForTheReplyBox() {
        RuntimeEnvironment.setFontScale(1.5f)
        val host = paired()
        val hostile = "<b>bold</b> %1\$s https://example.com \u202egpj\u001b[2K\n${"long ".repeat(400)}"
        val cwd = "cwd" to "/srv/${"deep".repeat(60)}"
        host.sayso("away")
        host.instruct(hostile, hostile, cwd)
        host.event("PermissionRequest", "tool_name" to "Bash", "tool_input" to mapOf("command" to "make"), cwd)
        home().ui.apply { see("make") }.photograph("inbox-hostile")
        confirm("<b>bold</b>").apply { see("Run this command?") }.photograph("confirm-hostile")
        sessions().apply { see("Waiting for") }.photograph("sessions-hostile")
        session("<b>bold</b>").apply { see("sayso harness run") }.photograph("session-hostile-name")

        host.event("Stop", "last_assistant_message" to hostile, "session_id" to "s2", cwd, agent = "codex")
        until("it waits") { app.model.snapshot.sessions.any { it.takesReplies } }
        val line = app.model.snapshot.sessions.single { it.takesReplies }
        val screen = launch(SessionActivity.intent(app, line)).ui
        val text = screen.see("long long").text
        assertTrue("$text", text.startsWith("<b>bold</b> %1\$s https://example.com ⟨U+202E⟩gpj⟨ESC⟩[2K\n"))
        assertFalse(text is Spanned)
        screen.photograph("session-hostile")
        assertTrue(screen.draft.isShown && screen.requireViewById<ListView>(R.id.list).height > screen.height / 3)
    }

    @Test
    fun messagesGoToAndFromAChannelSession() {
        val agent = paired().start("mcp", "--channel")
        val client = """"clientInfo":{"name":"claude-code","version":"2"},"capabilities":{}"""
        agent.say(
            """{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2025-06-18",$client}}""",
        )
        until("the channel starts") { "claude/channel" in agent.output }
        agent.say("""{"jsonrpc":"2.0","method":"notifications/initialized"}""")
        until("it is listed") { app.model.snapshot.sessions.isNotEmpty() }
        val reply = """{"name":"reply","arguments":{"text":"Shall I push?"}}"""
        agent.say("""{"jsonrpc":"2.0","id":2,"method":"tools/call","params":$reply}""")
        until("it rings") { ringing("NEWS").any { "Shall I push?" in it.words() } }

        val screen = session("1 new")
        until("it has been read") { ringing("NEWS").isEmpty() }
        screen.send("Run the tests first.")
        presentFinger()
        listOf("Shall I push?", "Sent").forEach(screen::see)
        until("the agent gets it") { "Run the tests first." in agent.output }
        screen.photograph("session-channel")

        agent.process.outputStream.close()
        assertFalse(screen.apply { see("This session has ended.") }.draft.isShown)
    }
}

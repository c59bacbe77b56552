package dev.sayso.app

import android.text.Spanned
import android.text.style.BackgroundColorSpan
import android.view.View
import android.widget.EditText
import android.widget.ListView
import android.widget.TextView
import dev.sayso.app.rig.Host
import dev.sayso.app.rig.MainFlow
import dev.sayso.app.rig.PhoneTest
import dev.sayso.app.rig.dialog
import dev.sayso.app.rig.idle
import dev.sayso.app.rig.photograph
import dev.sayso.app.rig.see
import dev.sayso.app.rig.tap
import dev.sayso.app.rig.texts
import dev.sayso.app.rig.ui
import dev.sayso.app.rig.until
import org.json.JSONObject
import org.junit.Assert.assertEquals
import org.junit.Assert.assertFalse
import org.junit.Assert.assertTrue
import org.junit.Test
import org.junit.experimental.categories.Category
import org.robolectric.RuntimeEnvironment
import org.robolectric.annotation.Config
import java.nio.file.Files

/** What the confirm screen shows of each kind of call, as Claude Code's hook raises them. */
class ReadingTest : PhoneTest() {
    private fun decision(output: String) =
        JSONObject(output).getJSONObject("hookSpecificOutput").getJSONObject("decision")

    private fun TextView.marked() = (text as Spanned).run {
        getSpans(0, length, BackgroundColorSpan::class.java).map { substring(getSpanStart(it), getSpanEnd(it)) }
    }

    private fun View.readToTheEnd() = until("all has been read") {
        requireViewById<TextView>(R.id.read_on).takeIf { it.isShown }?.performClick()
        see("Approve once").isEnabled
    }

    private fun Host.shell(command: String) = hook("Bash", mapOf("command" to command))

    private fun Host.edit(session: String = "s1") = event(
        "PermissionRequest",
        "session_id" to session,
        "tool_name" to "Edit",
        "tool_input" to mapOf(
            "file_path" to "/srv/shop/src/cart.ts",
            "old_string" to "function total(items) {\n  return sum(items);\n}",
            "new_string" to "function total(items) {\n  const net = sum(items);\n  return net + tax(net);\n}",
        ),
    )

    @Test
    fun theDestructivePartOfACommandIsMarked() {
        val host = paired()
        host.instruct("release", "Rebuild the assets and publish them.")
        host.shell("npm run build &&\nrm -rf public/assets &&\ncp -r dist/assets public/")
        val screen = confirm("npm run build")
        assertEquals(listOf("rm -rf public/assets"), screen.see("rm -rf public/assets &&").marked())
        screen.see("/srv/shop")
        until("it can be approved") { screen.see("Approve once").isEnabled }
        screen.photograph("confirm")

        host.instruct("add-tax", "Add sales tax to the total.", "session_id" to "s2")
        host.edit("s2")
        host.shell("git push origin main")
        home().ui.apply { listOf("cart.ts", "git push").forEach(::see) }.photograph("inbox")
    }

    @Test
    fun theCardSaysWhatGoesAndOffersARuleOnlyIfNothingDoes() {
        val host = paired()
        val project = Files.createTempDirectory("shop").toFile()
        project.resolve("dev.db").writeBytes(ByteArray(48_000))
        host.hook("Bash", mapOf("command" to "rm dev.db"), project.path)
        val losing = confirm("rm dev.db")
        losing.see("Deletes 1 file that git does not have: dev.db (48 kB)")
        assertEquals(View.GONE, losing.requireViewById<View>(R.id.approve_always).visibility)
        losing.photograph("confirm-loses")
        project.deleteRecursively()

        val hook = host.shell("cargo test")
        val screen = confirm("cargo test")
        until("it can be approved") { screen.see("Always allow here").isEnabled }
        screen.photograph("confirm-always")
        screen.tap("Always allow here")
        dialog().apply { see("shell = \"cargo test\"") }.photograph("always-rule")
        dialog().tap("Approve")
        presentFinger()
        assertEquals("allow", decision(hook.succeed()).getString("behavior"))
        assertTrue("shell = \"cargo test\"" in host.sayso("policy", "list"))
    }

    @Test
    fun hiddenCharactersAreSpeltOutAtAnyTextSize() {
        RuntimeEnvironment.setFontScale(2f)
        paired().shell("echo safe\u202e\u001b[2K ${"word ".repeat(300)}end")
        val screen = confirm("echo safe")
        screen.tap("more line")
        assertEquals(listOf("⟨U+202E⟩⟨ESC⟩"), screen.see("echo safe").marked())
        screen.photograph("confirm-large-text")

        // Each of these rows is taller than the screen.
        screen.readToTheEnd()
        screen.see("word end")
        home().ui.photograph("inbox-large-text")
    }

    @Test
    @Config(qualifiers = "+land")
    fun aPlanCanBeReadSidewaysInLargeText() {
        RuntimeEnvironment.setFontScale(2f)
        val plan = "# Add tax\n\n1. Look up the rate by country.\n2. Add it to the total.\n3. Test both."
        val hook = paired().hook("ExitPlanMode", mapOf("plan" to plan))
        val screen = confirm("ExitPlanMode")
        screen.tap("more lines")
        screen.photograph("confirm-plan-sideways")
        assertTrue(screen.requireViewById<ListView>(R.id.list).height > screen.height / 3)
        screen.readToTheEnd()
        screen.tap("Approve once")
        assertEquals("allow", decision(hook.succeed()).getString("behavior"))
    }

    @Test
    @Config(qualifiers = "+night")
    @Category(MainFlow::class)
    fun anEditIsADiffAndCanBeApprovedForTheSession() {
        val host = paired()
        host.event("SessionStart", "session_title" to "add-tax").succeed()
        val hook = host.edit()
        val screen = confirm("cart.ts")
        assertEquals("Removed:   return sum(items);", screen.see("return sum(items);").contentDescription)
        assertEquals("Added:   return net + tax(net);", screen.see("return net").contentDescription)
        screen.readToTheEnd()
        screen.photograph("confirm-diff-dark")

        screen.tap("Approve for session")
        dialog().photograph("session-terms")
        dialog().tap("Approve")
        assertEquals("allow", decision(hook.succeed()).getString("behavior"))
        assertEquals("allow", decision(host.edit().succeed()).getString("behavior"))

        host.shell("git push --force origin main")
        confirm("git push").apply { tap("Deny") }.see("Denied")
        home().ui.apply { tap("History") }.apply { see("git push") }.photograph("history-dark")
    }

    @Test
    fun pagingLeavesNoLineOut() {
        val lines = (1..80).map { "line $it." }
        paired().shell(lines.joinToString("\n"))
        val screen = confirm("line 1.")
        val list = screen.requireViewById<ListView>(R.id.list)
        val shown = mutableSetOf<String>()
        screen.see("more lines")
        until("all has been read") {
            val whole = (0 until list.childCount).map(list::getChildAt).filter {
                it.top >= 0 && it.bottom <= list.height
            }
            shown += whole.flatMap { it.texts() }
            val button = screen.requireViewById<TextView>(R.id.read_on)
            !(button.isShown && button.performClick())
        }
        assertEquals(emptyList<String>(), lines - shown)
    }

    @Test
    fun aMegabyteIsPagedAndMustBeReadToItsEnd() {
        val content = (1..3000).joinToString("\n") { "line $it ".padEnd(349, 'x') }
        val hook = paired().hook("Write", mapOf("file_path" to "/srv/shop/big.txt", "content" to content))
        val screen = confirm("big.txt")
        val list = screen.requireViewById<ListView>(R.id.list)
        until("it can be denied") { screen.see("Deny").isEnabled }
        screen.photograph("confirm-long")

        list.setSelection(list.count - 1)
        screen.see("line 3000 ")
        assertTrue(list.childCount < 20)
        assertFalse(screen.see("Approve once").isEnabled)

        screen.tap("more lines")
        assertTrue(list.firstVisiblePosition < 20)
        while (list.canScrollList(1)) list.scrollListBy(list.height / 2)
        idle()
        screen.tap("Approve once")
        assertEquals("allow", decision(hook.succeed()).getString("behavior"))
    }

    @Test
    @Category(MainFlow::class)
    fun questionsAreAnsweredFromTheirOptionsOrInOwnWords() {
        fun options(vararg all: Pair<String, String>) =
            all.map { mapOf("label" to it.first, "description" to it.second) }
        val questions = listOf(
            mapOf(
                "question" to "Which database?",
                "header" to "Storage",
                "options" to options("Postgres" to "A server to run", "SQLite" to "One file"),
                "multiSelect" to false,
            ),
            mapOf(
                "question" to "Which checks?",
                "header" to "CI",
                "options" to options("Lint" to "", "Tests" to ""),
                "multiSelect" to true,
            ),
        )
        val hook = paired().hook("AskUserQuestion", mapOf("questions" to questions))
        val screen = confirm("Which database?")
        until("it can be denied") { screen.see("Deny").isEnabled }
        screen.tap("Postgres")
        screen.tap("Write your own answer")
        dialog().requireViewById<EditText>(R.id.text).setText("DuckDB")
        dialog().tap("OK")
        screen.requireViewById<ListView>(R.id.list).apply { while (canScrollList(1)) scrollListBy(height / 2) }
        idle()
        assertFalse(screen.see("Send answers").isEnabled)

        listOf("Lint", "Tests").forEach(screen::tap)
        screen.photograph("confirm-questions")
        screen.tap("Send answers")
        val answers = decision(hook.succeed()).getJSONObject("updatedInput").getJSONObject("answers")
        assertEquals(
            "DuckDB" to "Lint, Tests",
            answers.getString("Which database?") to answers.getString("Which checks?"),
        )
    }
}

package dev.sayso.app.rig

import org.json.JSONArray
import org.json.JSONObject
import java.io.File
import java.nio.file.Files
import java.util.concurrent.TimeUnit

val repository = File(System.getProperty("sayso.root")!!).canonicalFile

const val LAPTOP = "name = 'laptop'\nlisten = '127.0.0.1:0'"

/** One run of the `sayso` binary. */
class Run(val process: Process, private val stdout: File, private val stderr: File) {
    val output get() = stdout.readText()
    val errors get() = stderr.readText()

    fun status(): Int {
        until("sayso exits") { !process.isAlive }
        return process.exitValue()
    }

    fun succeed(): String {
        check(status() == 0) { "sayso failed: $output$errors" }
        return output
    }

    fun say(line: String) = process.outputStream.run {
        write("$line\n".toByteArray())
        flush()
    }
}

/** The real daemon, on loopback, with a cleared environment and a home of its own. */
class Host(config: String = "", link: String = LAPTOP) : AutoCloseable {
    val home: File = Files.createTempDirectory("sayso").toFile()
    val environment = mutableMapOf("HOME" to home.path, "SAYSO_HOME" to home.path, "PATH" to "/usr/bin:/bin")
    private var project: File? = null
    private val runs = mutableListOf<Run>()
    private val cwd get() = project?.path ?: "/srv/shop"

    init {
        home.resolve("config.toml").writeText("[link]\n$link\n$config")
    }

    fun start(vararg arguments: String): Run {
        val (stdout, stderr) = listOf("out", "err").map { home.resolve("${runs.size}.$it") }
        val builder = ProcessBuilder(repository.resolve("target/debug/sayso").path, *arguments)
        builder.environment().clear()
        builder.environment() += environment
        val process = builder.directory(project ?: home).redirectOutput(stdout).redirectError(stderr).start()
        return Run(process, stdout, stderr).also(runs::add)
    }

    fun sayso(vararg arguments: String) = start(*arguments).succeed()

    fun link(): String {
        val pairing = start("pair", "--json")
        until("the link is printed") { "\n" in pairing.output }
        return JSONObject(pairing.output.lines().first()).getString("link")
    }

    /** Holds `touch NAME`, which counts as destructive. */
    fun ask(name: String) = start("ask", "--", "touch", name)

    fun ran(name: String) = home.resolve(name).exists()

    /** From now on, commands and hooks run in a new git repository. */
    fun enterRepository(name: String) {
        project = home.resolve(name)
        check(ProcessBuilder("git", "init", "--quiet", "--initial-branch=main", cwd).start().waitFor() == 0)
    }

    /** Raises Claude Code's permission prompt for a call. */
    fun hook(tool: String, input: Map<String, Any>, cwd: String = this.cwd) =
        event("PermissionRequest", "tool_name" to tool, "tool_input" to input, "cwd" to cwd)

    /** Pipes an event to an agent's hook. */
    fun event(name: String, vararg fields: Pair<String, Any>, agent: String = "claude") = start("hook", agent).apply {
        val event = mapOf("hook_event_name" to name, "session_id" to "s1", "cwd" to cwd) + fields
        say(JSONObject(event).toString())
        process.outputStream.close()
    }

    /** Names one of Claude Code's sessions, and sets it to work. */
    fun instruct(name: String, task: String, vararg fields: Pair<String, Any>) =
        event("UserPromptSubmit", "session_title" to name, "prompt" to task, *fields).succeed()

    fun pendingIds() = JSONArray(sayso("pending", "--json")).run {
        List(length()) { getJSONObject(it).getString("id") }
    }

    /** The daemon keeps its connections, and answers nothing, for as long as [during] runs. */
    fun frozen(during: () -> Unit) {
        val pid = JSONObject(sayso("daemon", "status", "--json")).getInt("pid")
        fun signal(name: String) = check(ProcessBuilder("sh", "-c", "kill -$name $pid").start().waitFor() == 0)
        signal("STOP")
        try {
            until("the daemon has stopped") { ") T " in File("/proc/$pid/stat").readText() }
            during()
        } finally {
            signal("CONT")
        }
    }

    override fun close() {
        runs.forEach { it.process.destroyForcibly().waitFor() }
        start("daemon", "stop").process.waitFor(1, TimeUnit.MINUTES)
        home.deleteRecursively()
    }
}

import Foundation
import XCTest

struct Failure: Error, CustomStringConvertible {
    let description: String
}

/// Waits for a value, with a deadline that only a broken build should meet.
@MainActor
func eventually<T>(_ what: String, _ find: @MainActor () async throws -> T?) async throws -> T {
    let deadline = ContinuousClock.now + .seconds(90)
    while ContinuousClock.now < deadline {
        if let found = try await find() { return found }
        try await Task.sleep(for: .milliseconds(20))
    }
    throw Failure(description: "gave up waiting until \(what)")
}

@MainActor
func until(_ what: String, _ holds: @MainActor () async throws -> Bool) async throws {
    _ = try await eventually(what) { try await holds() ? true : nil }
}

func temporaryFolder() throws -> URL {
    // Short, because the control socket's path has a limit.
    let folder = URL(fileURLWithPath: "/tmp/sayso-\(UUID().uuidString.prefix(13))")
    try FileManager.default.createDirectory(
        at: folder, withIntermediateDirectories: false, attributes: [.posixPermissions: 0o700])
    return folder
}

/// One run of the `sayso` binary, with a cleared environment.
@MainActor
final class Run {
    private let process = Process()
    private let input = Pipe()
    private let log: URL

    init(_ arguments: [String], home: URL) throws {
        let binary = ProcessInfo.processInfo.environment["SAYSO_BIN"]
        log = home.appendingPathComponent("\(UUID()).out")
        try Data().write(to: log)
        process.executableURL = URL(fileURLWithPath: try XCTUnwrap(binary, "use scripts/test.sh"))
        process.arguments = arguments
        process.environment = ["HOME": home.path, "SAYSO_HOME": home.path, "PATH": "/usr/bin:/bin"]
        process.currentDirectoryURL = home
        process.standardInput = input
        process.standardOutput = try FileHandle(forWritingTo: log)
        try process.run()
    }

    var isRunning: Bool { process.isRunning }

    var output: String { (try? String(contentsOf: log, encoding: .utf8)) ?? "" }

    func say(_ json: [String: Any]) throws {
        let line = try JSONSerialization.data(withJSONObject: json) + Data("\n".utf8)
        try input.fileHandleForWriting.write(contentsOf: line)
    }

    func endInput() throws {
        try input.fileHandleForWriting.close()
    }

    /// The first whole line of output that holds `text`, as JSON.
    func line(with text: String) async throws -> [String: Any] {
        let line = try await eventually("sayso prints \(text)") {
            output.components(separatedBy: "\n").dropLast().first { $0.contains(text) }
        }
        return try XCTUnwrap(JSONSerialization.jsonObject(with: Data(line.utf8)) as? [String: Any])
    }

    func expect(status: Int32, line: UInt = #line, file: StaticString = #filePath) async throws {
        try await until("sayso \(process.arguments ?? []) exits") { !process.isRunning }
        XCTAssertEqual(process.terminationStatus, status, output, file: file, line: line)
    }

    func json() async throws -> Any {
        try await expect(status: 0)
        return try JSONSerialization.jsonObject(with: Data(output.utf8))
    }

    /// What a hook told Claude Code.
    func decision() async throws -> [String: Any] {
        let output = try await (json() as? [String: Any])?["hookSpecificOutput"]
        return try XCTUnwrap((output as? [String: Any])?["decision"] as? [String: Any])
    }

    func end() {
        if process.isRunning { kill(process.processIdentifier, SIGKILL) }
    }
}

/// The real daemon, on loopback, in a home of its own.
@MainActor
final class Host {
    private let home: URL
    private var runs: [Run] = []

    init(link: String, config: String) throws {
        home = try temporaryFolder()
        let text = "[link]\n\(link)\n\(config)\n"
        try Data(text.utf8).write(to: home.appendingPathComponent("config.toml"))
    }

    func start(_ arguments: String...) throws -> Run {
        try start(arguments)
    }

    func start(_ arguments: [String]) throws -> Run {
        let run = try Run(arguments, home: home)
        runs.append(run)
        return run
    }

    @discardableResult
    func sayso(_ arguments: String...) async throws -> String {
        let run = try start(arguments)
        try await run.expect(status: 0)
        return run.output
    }

    func link() async throws -> String {
        let line = try await start("pair", "--json").line(with: "link")
        return try XCTUnwrap(line["link"] as? String)
    }

    /// Holds `touch NAME`, which counts as destructive.
    func ask(_ name: String) throws -> Run {
        try start("ask", "--", "touch", name)
    }

    func ran(_ name: String) -> Bool {
        FileManager.default.fileExists(atPath: home.appendingPathComponent(name).path)
    }

    /// Raises Claude Code's permission prompt for a call.
    func hook(_ tool: String, _ input: [String: Any]) throws -> Run {
        try event("PermissionRequest", ["tool_name": tool, "tool_input": input])
    }

    /// Pipes an event to an agent's hook.
    func event(
        _ name: String, _ fields: [String: Any], agent: String = "claude", session: String = "s1"
    ) throws -> Run {
        let run = try start("hook", agent)
        let common = ["hook_event_name": name, "session_id": session, "cwd": "/srv/shop"]
        try run.say(fields.merging(common) { own, _ in own })
        try run.endInput()
        return run
    }

    func close() async throws {
        for run in runs { run.end() }
        let stop = try start("daemon", "stop")
        try await until("the daemon stops") { !stop.isRunning }
        try FileManager.default.removeItem(at: home)
    }
}

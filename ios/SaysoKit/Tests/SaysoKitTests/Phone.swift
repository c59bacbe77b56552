import Foundation
import SaysoCore
import XCTest

@testable import SaysoKit

final class Locked<Value>: @unchecked Sendable {
    private let lock = NSLock()
    private var stored: Value

    init(_ value: Value) {
        stored = value
    }

    var value: Value {
        get { lock.withLock { stored } }
        set { lock.withLock { stored = newValue } }
    }
}

/// Real P-256 keys, made and used by the `openssl` program, behind a prompt that a test answers.
final class SoftEnclave: Enclave {
    let owner = Locked(OwnerCheck.biometric(enrolment: Data([1])))
    /// What a locked key throws in place of signing.
    let refusal = Locked<(any Error)?>(nil)
    let prompts = Locked<[String]>([])
    let locks = Locked<[KeyLock]>([])

    var isHardware: Bool { false }

    func ownerCheck() -> OwnerCheck { owner.value }

    func makeKey(lock: KeyLock) throws -> (handle: Data, publicKey: Data) {
        locks.value.append(lock)
        let key = try openssl("ecparam -name prime256v1 -genkey -noout")
        let spki = try openssl("ec -in key -pubout -outform DER", key: key)
        // CryptoKit gives the bare X9.63 point, which ends an SPKI.
        return (Data([lock == .open ? 0 : 1]) + key, Data(spki.suffix(65)))
    }

    func sign(_ message: Data, handle: Data, reason: String?) throws -> Data {
        if handle.first == 1 {
            prompts.value.append(reason ?? "")
            if let refusal = refusal.value { throw refusal }
        }
        return try openssl("dgst -sha256 -sign key", key: handle.dropFirst(), message: message)
    }

    private func openssl(_ words: String, key: Data = Data(), message: Data? = nil) throws -> Data {
        let folder = try temporaryFolder()
        defer { try? FileManager.default.removeItem(at: folder) }
        try key.write(to: folder.appendingPathComponent("key"))
        try (message ?? Data()).write(to: folder.appendingPathComponent("message"))

        let (process, output) = (Process(), Pipe())
        process.executableURL = URL(fileURLWithPath: "/bin/sh")
        process.arguments = ["-c", "cd \(folder.path) && openssl \(words) <message 2>/dev/null"]
        process.standardOutput = output
        try process.run()
        guard let bytes = try output.fileHandleForReading.readToEnd() else {
            throw Failure(description: "openssl \(words) printed nothing")
        }
        return bytes
    }
}

final class MemoryVault: Vault {
    let items = Locked<[String: Data]>([:])

    func load(_ name: String) -> Data? { items.value[name] }

    func add(_ secret: Data, name: String) { items.value[name] = secret }

    func delete(_ name: String) { items.value[name] = nil }
}

@MainActor
final class LockScreen: BannerCenter {
    private(set) var banners: [Banner] = []

    func post(_ banner: Banner) {
        remove([banner.subject])
        banners.append(banner)
    }

    func remove(_ subjects: [Banner.Subject]) {
        banners.removeAll { subjects.contains($0.subject) }
    }

    func removeAll(except kept: [Banner.Subject]) {
        banners.removeAll { !kept.contains($0.subject) }
    }
}

/// The app's models on the real library, driven as the screens drive them.
@MainActor
final class Phone {
    let enclave = SoftEnclave()
    let vault = MemoryVault()
    let screen = LockScreen()
    private(set) var app: AppModel!
    private let folder: URL

    init() throws {
        folder = try temporaryFolder()
        try launch()
    }

    /// Starts the app anew, on what the last run saved.
    func launch(withWindow: Bool = true) throws {
        app?.device.stop()
        app = try AppModel(
            keys: KeyRing(enclave: enclave, vault: vault), storage: FileStorage(folder: folder),
            center: screen, deviceName: "iPhone")
        app.patience = .seconds(90)
        if withWindow { app.cameToFront() }
    }

    func tap(pairingLink link: String) throws -> PairingModel {
        app.open(link: link)
        guard case .pairing(let pairing) = app.sheet else {
            throw Failure(description: "the link opened no pairing")
        }
        return pairing
    }

    func pair(with host: Host) async throws {
        let pairing = try await tap(pairingLink: host.link())
        await pairing.pair()
        guard case .paired(let paired) = pairing.step else {
            throw Failure(description: "pairing failed: \(pairing.problem ?? "")")
        }
        app.closeSheet()
        try await until("the link is up") {
            app.hosts.contains { $0.id == paired.id && $0.connection.isUp }
        }
        try await until("the host announces the phone") { app.latestNotice != nil }
        app.markNoticesRead()
        try await until("that has been read") { app.latestNotice == nil }
    }

    func card(_ text: String) async throws -> CardView {
        try await eventually("a card shows \(text)") {
            app.cards.first { $0.summary.contains(text) }
        }
    }

    func openConfirm() async throws -> ConfirmModel {
        let confirm = try await eventually("a request opens") { () -> ConfirmModel? in
            if case .confirm(let confirm) = app.sheet { confirm } else { nil }
        }
        confirm.appeared()
        return confirm
    }

    /// Taps the card, and waits until its screen takes a tap.
    func open(_ text: String) async throws -> ConfirmModel {
        app.closeSheet()
        app.open(try await card(text))
        let confirm = try await openConfirm()
        try await until("the card settles") { confirm.canDeny }
        return confirm
    }

    /// Opens the card and scrolls through all of it.
    func read(_ text: String) async throws -> ConfirmModel {
        let confirm = try await open(text)
        for row in [0] + confirm.rowRange { confirm.saw(.whole, ofRow: row) }
        try await until("every row counts") { confirm.status.canApprove }
        return confirm
    }

    func session(_ text: String) async throws -> SessionModel {
        let line = try await eventually("a session shows \(text)") {
            app.sessions.first { "\($0.name) \($0.headline ?? "")".contains(text) }
        }
        app.open(line)
        guard case .session(let session) = app.sheet else {
            throw Failure(description: "the session did not open")
        }
        return session
    }

    func close() throws {
        app.device.stop()
        try FileManager.default.removeItem(at: folder)
    }
}

extension RowEdges {
    static let whole = RowEdges(minY: 0, maxY: 20, viewportHeight: 600)
}

extension ConfirmModel {
    var rows: [Row] { rowRange.compactMap { row($0) } }

    func untilItSays(_ text: String) async throws {
        try await until("the card says \(text)") { status.progress?.text == text }
    }
}

/// Makes hosts and phones that are cleared away when the test ends.
class AppTest: XCTestCase, @unchecked Sendable {
    @MainActor
    func newHost(link: String = #"listen = "127.0.0.1:0""#, config: String = "") throws -> Host {
        let host = try Host(link: link, config: config)
        addTeardownBlock { try await host.close() }
        return host
    }

    @MainActor
    func newPhone() throws -> Phone {
        let phone = try Phone()
        addTeardownBlock { try await phone.close() }
        return phone
    }

    @MainActor
    func paired(config: String = "") async throws -> (Host, Phone) {
        let (host, phone) = (try newHost(config: config), try newPhone())
        try await phone.pair(with: host)
        return (host, phone)
    }
}

import Foundation
import SaysoCore
import SaysoKit
import XCTest

final class ResourceTests: XCTestCase {
    func testThePhrasesAndTheStringsFileHaveTheSameKeys() throws {
        let file = URL(fileURLWithPath: #filePath).deletingLastPathComponent()
            .appendingPathComponent("../../Sources/SaysoKit/Resources/en.lproj/Localizable.strings")
        let strings = try PropertyListSerialization.propertyList(
            from: Data(contentsOf: file), format: nil)
        let keys = try XCTUnwrap(strings as? [String: String]).keys
        XCTAssertEqual(keys.sorted(), Phrase.allCases.map(\.rawValue).sorted())
    }

    func testThePrivacyManifestGivesAReasonForEachListedApi() throws {
        let ios = URL(fileURLWithPath: #filePath).deletingLastPathComponent()
            .appendingPathComponent("../../..").standardized
        let manifest = try PropertyListSerialization.propertyList(
            from: Data(contentsOf: ios.appendingPathComponent("App/PrivacyInfo.xcprivacy")),
            format: nil)
        let types = (manifest as? [String: Any])?["NSPrivacyAccessedAPITypes"] as? [[String: Any]]
        let declared = try XCTUnwrap(types)
            .filter { ($0["NSPrivacyAccessedAPITypeReasons"] as? [String])?.isEmpty == false }
            .compactMap { $0["NSPrivacyAccessedAPIType"] as? String }

        var code = ""
        for folder in ["App", "SaysoKit/Sources"].map({ ios.appendingPathComponent($0) }) {
            for path in try FileManager.default.subpathsOfDirectory(atPath: folder.path)
            where path.hasSuffix(".swift") {
                code += try String(contentsOf: folder.appendingPathComponent(path), encoding: .utf8)
            }
        }
        let inSwift = [
            "ActiveKeyboards": ["activeInputModes"],
            "DiskSpace": [
                "volumeAvailableCapacity", "volumeTotalCapacity", "systemFreeSize", "systemSize",
                "statfs", "statvfs", "getattrlist",
            ],
            "UserDefaults": ["UserDefaults", "AppStorage"],
        ].filter { $0.value.contains { code.contains($0) } }
        let inRust = ["FileTimestamp", "SystemBootTime"]
        let used = (inRust + inSwift.keys).map { "NSPrivacyAccessedAPICategory\($0)" }
        XCTAssertEqual(declared.sorted(), used.sorted())
    }

    func testAnAgentsTextStaysTextInAPhrase() {
        XCTAssertEqual(Phrase.awayFrom("%@ %n **x** büro"), "Away from %@ %n **x** büro")
    }

    func testAFileThatCannotBeReadIsNotTakenForAMissingOne() throws {
        let folder = try temporaryFolder()
        defer { try? FileManager.default.removeItem(at: folder) }
        let storage = FileStorage(folder: folder)
        XCTAssertNil(try storage.load(name: "a"))
        try storage.save(name: "a", bytes: Data([1]))
        XCTAssertEqual(try storage.load(name: "a"), Data([1]))

        try FileManager.default.createDirectory(
            at: folder.appendingPathComponent("b"), withIntermediateDirectories: false)
        XCTAssertThrowsError(try storage.load(name: "b")) { XCTAssert($0 is StorageError) }
    }
}

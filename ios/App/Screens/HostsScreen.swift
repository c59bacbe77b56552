import SaysoCore
import SaysoKit
import SwiftUI

struct HostsScreen: View {
    let model: AppModel

    var body: some View {
        List {
            Remarks(model: model)
            ForEach(model.hosts, id: \.id) { host in
                Section { HostLines(model: model, host: host) }
            }
            if model.hosts.isEmpty { NoHosts(model: model).listRowBackground(Color.clear) }
        }
        .refreshable { @MainActor in model.reconnect() }
        .toolbar {
            ToolbarItem(placement: .primaryAction) {
                Button(Phrase.pairHost(), systemImage: "plus") { model.startPairing() }
            }
        }
    }
}

private struct HostLines: View {
    let model: AppModel
    let host: HostView

    @State private var isUnpairing = false

    var body: some View {
        HostStatus(host: host)
        Fact(.fingerprint, host.fingerprint, font: .code)
        Fact(.deviceId, host.deviceId, font: .code)
        Fact(.deviceFingerprint, model.ownFingerprint(at: host), font: .code)
        ForEach(host.limits, id: \.self) { StatusLabel(.note($0)).font(.footnote) }
        Button(Phrase.unpair(), role: .destructive) { isUnpairing = true }
            .alert(Phrase.unpairHost(host.name), isPresented: $isUnpairing) {
                Button(Phrase.unpair(), role: .destructive) { Task { await model.unpair(host) } }
                Button(Phrase.cancel(), role: .cancel) {}
            } message: {
                Text(Phrase.unpairDetail(host.deviceId))
            }
    }
}

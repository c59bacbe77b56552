import Foundation
import SaysoCore
import SaysoKit
import SwiftUI

struct InboxScreen: View {
    let model: AppModel

    var body: some View {
        List {
            Remarks(model: model)
            ForEach(model.absentHosts, id: \.id) { HostStatus(host: $0) }
            if let notice = model.latestNotice {
                Button(notice.title, systemImage: "bell") { model.page = .notices }
            }
            Section {
                ForEach(model.inbox, id: \.card.key) { line in
                    Button {
                        model.open(line.card)
                    } label: {
                        CardLine(line: line, countdown: model.countdown(of: line.card))
                    }
                    .buttonStyle(.plain)
                }
                if model.inbox.isEmpty { empty.listRowBackground(Color.clear) }
            }
        }
        .refreshable { @MainActor in model.reconnect() }
    }

    @ViewBuilder
    private var empty: some View {
        if model.hosts.isEmpty {
            NoHosts(model: model)
        } else if model.absentHosts.isEmpty {
            EmptyState(title: .inboxEmpty, detail: .inboxEmptyDetail, symbol: "checkmark.circle")
        } else {
            EmptyState(title: .inboxUnknown, detail: .inboxUnknownDetail, symbol: "wifi.slash")
        }
    }
}

private struct CardLine: View {
    let line: InboxLine
    let countdown: ClosedRange<Date>

    private var card: CardView { line.card }

    var body: some View {
        VStack(alignment: .leading, spacing: 6) {
            HStack(alignment: .firstTextBaseline) {
                Text(line.title).font(.headline).lineLimit(2)
                Spacer()
                Countdown(interval: countdown)
            }
            Text(card.summary).font(.code).lineLimit(3)
            Text(line.origin).font(.subheadline).foregroundStyle(Color.secondary)
            if card.destructive { DestructiveMark() }
            if card.state == .sending {
                StatusLabel(.sending).font(.subheadline)
            } else if let note = card.note {
                StatusLabel(.warning(note.sentence)).font(.subheadline)
            }
        }
        .contentShape(Rectangle())
    }
}

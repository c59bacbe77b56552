import SaysoCore
import SaysoKit
import SwiftUI

struct HistoryScreen: View {
    let model: AppModel

    var body: some View {
        if model.history.isEmpty {
            EmptyState(title: .historyEmpty, detail: .historyEmptyDetail, symbol: "clock")
        } else {
            // An id is short, and a host may use it again.
            List(model.history, id: \.self) { line in
                let entry = line.entry
                VStack(alignment: .leading, spacing: 6) {
                    StatusLabel(entry.status).font(.headline)
                    Text(entry.summary).font(.code).lineLimit(3)
                    if entry.destructive { DestructiveMark() }
                    if let asker = line.asker { Text(asker).font(.subheadline) }
                    Group {
                        Text(joined(entry.agent, entry.tool, entry.hostName))
                        if !entry.detail.isEmpty { Text(entry.detail.sentence) }
                    }
                    .font(.subheadline)
                    .foregroundStyle(Color.secondary)
                    Timestamp(unixMs: entry.unixMs)
                }
                .accessibilityElement(children: .combine)
            }
        }
    }
}

struct NoticesScreen: View {
    let model: AppModel

    var body: some View {
        if model.notices.isEmpty {
            EmptyState(title: .noticesEmpty, detail: .noticesEmptyDetail, symbol: "bell")
        } else {
            List(model.notices, id: \.id) { NoticeLine(notice: $0) }
                // On leaving, so that the new ones stay marked while they are read.
                .onDisappear { model.markNoticesRead() }
        }
    }
}

private struct NoticeLine: View {
    let notice: NoticeView

    var body: some View {
        VStack(alignment: .leading, spacing: 6) {
            HStack(alignment: .firstTextBaseline) {
                if notice.unread { UnreadMark() }
                Text(notice.title).font(.headline)
            }
            if !notice.body.isEmpty { Text(notice.body) }
            if let screen = notice.screen {
                ScrollView(.horizontal) {
                    Text(screen).font(.system(.caption, design: .monospaced)).padding(8)
                }
                .background(Color.well)
                .clipShape(RoundedRectangle(cornerRadius: 8))
                .accessibilityHint(Phrase.terminalScreen())
            }
            Text(notice.hostName).font(.subheadline).foregroundStyle(Color.secondary)
            Timestamp(unixMs: notice.unixMs)
        }
    }
}

struct UnreadMark: View {
    var body: some View {
        Image(systemName: "circle.fill")
            .font(.caption)
            .foregroundStyle(Color.accentColor)
            .accessibilityLabel(Phrase.unread())
    }
}

package dev.sayso.app.confirm

import android.view.View
import android.widget.AbsListView
import android.widget.ListView
import dev.sayso.app.R
import dev.sayso.app.ui.child
import dev.sayso.app.ui.fill
import dev.sayso.app.ui.inflate
import dev.sayso.app.ui.put
import dev.sayso.app.ui.visible
import dev.sayso.core.Confirm
import dev.sayso.core.ConfirmDetails
import java.util.BitSet

private const val HEADER_POSITION = 0
private const val FORM_POSITION = 1
private const val FIRST_ROW_POSITION = 2

/** The part of the confirm screen that scrolls. It tells the model which rows have been on screen. */
class Body(private val list: ListView, val confirm: Confirm, private val changed: () -> Unit) :
    AbsListView.OnScrollListener {
    val details: ConfirmDetails = confirm.details()
    val form: QuestionForm = QuestionForm(list, details.questions, changed)

    /** The list has been laid out, so what is unseen really is off screen. */
    var measured: Boolean = false
        private set

    /** The form stands for this many rows. */
    private val formRows: Int = confirm.questionRows().toInt()

    // By position in the list. A row can be taller than the screen, so its two ends count apart.
    private val topSeen: BitSet = BitSet()
    private val bottomSeen: BitSet = BitSet()

    init {
        list.addHeaderView(header(), null, false)
        list.addHeaderView(form.view, null, false)
        list.itemsCanFocus = true
        list.adapter = RowAdapter(confirm, formRows until details.rowCount.toInt())
        list.setOnScrollListener(this)
    }

    /** Scrolls to the first thing that has not been shown. */
    fun readOn() {
        if (list.firstVisiblePosition == HEADER_POSITION && !bottomSeen[HEADER_POSITION]) {
            return list.scrollListBy(list.height / 2)
        }
        val row = confirm.status().firstUnseenRow?.toInt() ?: return
        val position = if (row < formRows) FORM_POSITION else row - formRows + FIRST_ROW_POSITION
        val view = list.getChildAt(position - list.firstVisiblePosition)
        if (view != null && view.top <= 0 && topSeen[position]) {
            list.scrollListBy(list.height / 2)
        } else {
            list.setSelectionFromTop(position, 0)
        }
    }

    override fun onScroll(view: AbsListView, first: Int, visible: Int, total: Int) {
        for (index in 0 until list.childCount) {
            val child = list.getChildAt(index)
            val position = first + index
            val wasShown = topSeen[position] && bottomSeen[position]
            if (child.top in 0..list.height) topSeen.set(position)
            if (child.bottom in 0..list.height) bottomSeen.set(position)
            if (!wasShown && topSeen[position] && bottomSeen[position]) report(position)
            measured = true
        }
        changed()
    }

    override fun onScrollStateChanged(view: AbsListView, state: Int): Unit = Unit

    private fun report(position: Int) {
        when {
            position == FORM_POSITION -> confirm.markShown(0u, formRows.toUInt())
            position > FORM_POSITION -> confirm.markShown((position - FIRST_ROW_POSITION + formRows).toUInt(), 1u)
        }
    }

    private fun header(): View = list.inflate(R.layout.confirm_header).apply {
        child(R.id.row_asker).visible = put(R.id.asker, confirm.asker()).visible
        put(R.id.fact_host, details.hostName)
        put(R.id.fact_agent, details.agent)
        put(R.id.fact_tool, details.tool)
        child(R.id.row_project).visible = put(R.id.fact_project, details.project).visible
        put(R.id.reason, details.reason)
        put(R.id.warning, details.warning)
        val label = put(R.id.reason_label, if (details.destructive) R.string.destructive else R.string.asked_because)
        if (details.destructive) {
            label.setTextColor(context.getColor(R.color.danger))
            child(R.id.reason_box).fill(R.color.danger_soft)
        }
    }
}

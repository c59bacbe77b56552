<?xml version="1.0" encoding="utf-8"?>
<LinearLayout xmlns:android="http://schemas.android.com/apk/res/android" style="@style/Column">
    <TableLayout style="@style/Column.Card">
        <TableRow android:id="@+id/row_asker" android:paddingVertical="3dp">
            <TextView
                style="@style/Text.Muted"
                android:layout_width="wrap_content"
                android:paddingEnd="16dp"
                android:text="@string/fact_asker" />
            <TextView
                android:id="@+id/asker"
                style="@style/Text.Strong"
                android:layout_width="0dp"
                android:layout_weight="1"
                android:textSize="15sp" />
        </TableRow>
        <TableRow android:paddingVertical="3dp">
            <TextView
                style="@style/Text.Muted"
                android:layout_width="wrap_content"
                android:paddingEnd="16dp"
                android:text="@string/fact_host" />
            <TextView
                android:id="@+id/fact_host"
                style="@style/Text"
                android:layout_width="0dp"
                android:layout_weight="1"
                android:textSize="15sp" />
        </TableRow>
        <TableRow android:paddingVertical="3dp">
            <TextView
                style="@style/Text.Muted"
                android:layout_width="wrap_content"
                android:paddingEnd="16dp"
                android:text="@string/fact_agent" />
            <TextView
                android:id="@+id/fact_agent"
                style="@style/Text"
                android:layout_width="0dp"
                android:layout_weight="1"
                android:textSize="15sp" />
        </TableRow>
        <TableRow android:id="@+id/row_project" android:paddingVertical="3dp">
            <TextView
                style="@style/Text.Muted"
                android:layout_width="wrap_content"
                android:paddingEnd="16dp"
                android:text="@string/fact_project" />
            <TextView
                android:id="@+id/fact_project"
                style="@style/Text"
                android:layout_width="0dp"
                android:layout_weight="1"
                android:textSize="15sp" />
        </TableRow>
        <TableRow android:paddingVertical="3dp">
            <TextView
                style="@style/Text.Muted"
                android:layout_width="wrap_content"
                android:paddingEnd="16dp"
                android:text="@string/fact_tool" />
            <TextView
                android:id="@+id/fact_tool"
                style="@style/Text"
                android:layout_width="0dp"
                android:layout_weight="1"
                android:textSize="15sp" />
        </TableRow>
    </TableLayout>
    <LinearLayout
        android:id="@+id/reason_box"
        style="@style/Column.Card"
        android:layout_marginTop="10dp">
        <TextView android:id="@+id/reason_label" style="@style/Text.Label" />
        <TextView android:id="@+id/reason" style="@style/Text" android:layout_marginTop="2dp" />
    </LinearLayout>
    <TextView android:id="@+id/warning" style="@style/Text.Callout" />
</LinearLayout>
